"""`fsfl`: few-shot federated learning."""

from dataclasses import dataclass

from ..options import Positive
from ..sampling import PAPER_SHOTS
from .fl import Federated


@dataclass(eq=False, repr=False, kw_only=True)
class FewShotFederated(Federated):
    """Federated training on a few rows per client, for a few rounds."""

    shots: Positive | None = PAPER_SHOTS
    """Training rows per class and client."""
    rounds: Positive = 10
    """Rounds of training and merging."""
