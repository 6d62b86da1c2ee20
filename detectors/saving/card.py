"""What a model says about itself."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from ..alarms import AlarmRule


class ModelCard(BaseModel):
    """What the detector was trained on, and how."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    detector: str
    """Its label in results."""
    options: dict[str, Any] = {}
    task: str
    classes: list[str]
    """The benign class first."""
    features: list[str]
    trained_on: list[str] = []
    """Fingerprints and random draws of flights, those that set its threshold too, or fingerprints of tables."""
    row_sketch: str = ""
    """A sample of the hashes of a table's training rows."""
    majority: int | None = None
    """The weightiest class in training. Format 1 did not record it."""
    evaluation: dict[str, Any] = {}
    alarm: AlarmRule | None = None
    """Its threshold and smoothing, if it was trained with a budget of false incidents."""
    dataset: str = ""
    engine: str = ""
    scenario: dict[str, Any] | None = None
    versions: dict[str, str] = {}
    fit: str | None = None
    """The key of its training, if it belongs to the results of an experiment."""
