"""The unit of all results."""

from dataclasses import dataclass, replace
from typing import Any, Self


@dataclass(frozen=True)
class Score:
    """One metric on one topology."""

    level: str
    keys: dict[str, Any]
    """What else it is a score of: the cell, and perhaps an adversary or a test setting."""
    topology: Any
    metric: str
    value: float
    chances: float = 0
    """How many independent chances the detector had to err, which bounds the interval of a perfect score."""
    weight: float | None = None
    """For a metric that is pooled over topologies: the runs, hours or verdicts that `value` is a share of."""

    def under(self, **keys: Any) -> Self:
        return replace(self, keys=self.keys | keys)

    def as_row(self) -> dict[str, Any]:
        names = ("topology", "metric", "value", "chances", *(() if self.weight is None else ("weight",)))
        return {"level": self.level, **self.keys} | {name: getattr(self, name) for name in names}
