"""Models, ways to train them, splits, metrics and saved models. Importing this does not import torch."""

from .catalogue import Catalogue
from .checker import check_detector
from .context import Context, Swarm
from .detector import Classifier, Detector
from .evaluation.summary import paired_differences, summarise
from .methods.autoencoder import Autoencoder
from .methods.central import Central
from .methods.difs import Difs
from .methods.feature_fusion import CnnLstm
from .methods.fl import Federated
from .methods.fsfl import FewShotFederated
from .methods.local import Local
from .methods.sentinel import Sentinel
from .methods.watchdog import Watchdog
from .methods.weighted_vote import WeightedVote
from .one_class import OneClass, OutlierDetector
from .online import Judgement, Online
from .saving.model import Model

__all__ = [
    "Autoencoder",
    "Catalogue",
    "Central",
    "Classifier",
    "CnnLstm",
    "Context",
    "Detector",
    "Difs",
    "Federated",
    "FewShotFederated",
    "Judgement",
    "Local",
    "Model",
    "OneClass",
    "Online",
    "OutlierDetector",
    "Sentinel",
    "Swarm",
    "Watchdog",
    "WeightedVote",
    "check_detector",
    "paired_differences",
    "summarise",
]
