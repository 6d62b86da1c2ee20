"""Models, ways to train them, splits, metrics and saved models. Importing this does not import torch."""

from .catalogue import Catalogue
from .checker import check_detector
from .context import Context
from .detector import Classifier, Detector
from .evaluation.summary import paired_differences, summarise
from .federated.clients import Federated, FewShotFederated, Local
from .methods.difs import Difs
from .methods.feature_fusion import CnnLstm
from .methods.sentinel import Sentinel
from .methods.weighted_vote import WeightedVote
from .saving.model import Model
from .training.neural import Central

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
