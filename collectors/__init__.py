"""The 31 features, further collectors, their labels, and the dataset on disk."""

from .catalogue import collector_classes
from .dataset.reader import Dataset
from .measuring.collector import Collector
from .measuring.features import (
    FEATURE_NAMES,
    FEATURES,
    LINK_FEATURE_NAMES,
    LINK_FEATURES,
    WITNESS_FEATURE_NAMES,
    Feature,
)
from .measuring.reports import Reports
from .measuring.window import Action, Kind, Packet, RadioReading, Route, Window

__all__ = [
    "FEATURES",
    "FEATURE_NAMES",
    "LINK_FEATURES",
    "LINK_FEATURE_NAMES",
    "WITNESS_FEATURE_NAMES",
    "Action",
    "Collector",
    "Dataset",
    "Feature",
    "Kind",
    "Packet",
    "RadioReading",
    "Reports",
    "Route",
    "Window",
    "collector_classes",
]
