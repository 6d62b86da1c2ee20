"""Models, ways to train them, splits, metrics and saved models. Importing this does not import torch."""

from .catalogue import Catalogue
from .checker import check_detector
from .context import Context
from .detector import Classifier, Detector
from .difs import Difs
from .feature_fusion import CnnLstm
from .federated import Federated, FewShotFederated, Local
from .neural import Central
from .saved_model import Model
from .sentinel import Sentinel
from .summary import paired_differences, summarise
from .weighted_vote import WeightedVote

__all__ = [
    "Catalogue",
    "Central",
    "Classifier",
    "CnnLstm",
    "Context",
    "Detector",
    "Difs",
    "Federated",
    "FewShotFederated",
    "Local",
    "Model",
    "Sentinel",
    "WeightedVote",
    "check_detector",
    "paired_differences",
    "summarise",
]
