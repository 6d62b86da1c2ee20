"""Models, ways to train them, splits, metrics and saved models. Importing this does not import torch."""

from .catalogue import Catalogue
from .checker import check_detector
from .context import Context
from .detector import Classifier, Detector
from .federated import Federated, FewShotFederated, Local
from .neural import Central
from .saved_model import Model
from .summary import paired_differences, summarise

__all__ = [
    "Catalogue",
    "Central",
    "Classifier",
    "Context",
    "Detector",
    "Federated",
    "FewShotFederated",
    "Local",
    "Model",
    "check_detector",
    "paired_differences",
    "summarise",
]
