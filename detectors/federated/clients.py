"""What the detectors share whose rows stay with their clients."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..options import Positive
from ..training.neural import Neural

if TYPE_CHECKING:
    pass

FULL_SHOTS = 360


@dataclass(eq=False, repr=False, kw_only=True)
class OnClients(Neural):
    shots: Positive | None = None
    """Training rows per class and client. Default: as many as it has, up to 360."""
    batch_size: Positive = 5
    """Rows per step."""

    def _shots(self) -> int:
        return self.shots or FULL_SHOTS
