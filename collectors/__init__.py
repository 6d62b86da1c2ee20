"""The 31 features, their labels, and the dataset on disk."""

from ..topologies import InputError, checked_options, snake_case, unknown_name
from .dataset import Dataset
from .features import FEATURE_NAMES, FEATURES, LINK_FEATURE_NAMES, LINK_FEATURES, Feature

__all__ = [
    "FEATURES",
    "FEATURE_NAMES",
    "LINK_FEATURES",
    "LINK_FEATURE_NAMES",
    "Dataset",
    "Feature",
    "InputError",
    "checked_options",
    "snake_case",
    "unknown_name",
]
