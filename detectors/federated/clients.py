"""What the detectors share whose rows stay with their clients."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from ..options import Positive
from ..sampling import rows_by
from ..training.neural import Neural

if TYPE_CHECKING:
    from ..adversarial.hardening import Holding, Retraining
    from ..networks.scaled import Scaled

FULL_SHOTS = 360


@dataclass(eq=False, repr=False, kw_only=True)
class OnClients(Neural):
    shots: Positive | None = None
    """Training rows per class and client. Default: as many as it has, up to 360."""
    batch_size: Positive = 5
    """Rows per step."""

    def _shots(self) -> int:
        return self.shots or FULL_SHOTS

    def _rank(self, members: list[Scaled], retraining: Retraining) -> tuple[list[Holding], pd.DataFrame]:
        """Each client ranks the features on its own rows, with its own model or the shared one."""
        from ..adversarial.difs_ranking import mean_ranking

        clients = rows_by(retraining.context.client)
        holdings = [retraining.study(members[n % len(members)], rows, rows) for n, rows in enumerate(clients)]
        return holdings, mean_ranking([own.ranking for own in holdings], retraining.options.alpha)
