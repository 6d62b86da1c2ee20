"""The 31 features, their labels, and the dataset on disk."""

from .dataset.reader import Dataset
from .measuring.features import FEATURE_NAMES, FEATURES, LINK_FEATURE_NAMES, LINK_FEATURES, Feature

__all__ = [
    "FEATURES",
    "FEATURE_NAMES",
    "LINK_FEATURES",
    "LINK_FEATURE_NAMES",
    "Dataset",
    "Feature",
]
