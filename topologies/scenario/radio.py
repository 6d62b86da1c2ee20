"""The scenario's `radio`."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from ...core.section import AnyCase, Section

DETECTION_DBM = -82.0
"""The weakest frame that a radio decodes, and the total power from which it senses the medium as busy."""
WEAKEST_DBM = -101 + 10 * math.log10(22 / 20)
"""ns-3 drops a weaker signal, even as interference. Its -101 dBm is per 20 MHz, and 802.11b takes 22."""
RARE = 1e-4
"""A fade that lifts a signal further than all but this share of fades do is not looked for."""
USUAL_EXPONENT = 2.2
MAX_REACH = 30_000


class Radio(Section):
    """802.11b in ad hoc mode."""

    model: Annotated[Literal["disc", "log_distance"], AnyCase] = "disc"
    """`disc`: all within `range` hear a frame, and nobody else. `log_distance`: its power falls with distance."""
    range: Annotated[float, Field(gt=0, le=MAX_REACH)] = 3000.0
    """Metres. For `log_distance`, where the mean power falls to -82 dBm, the weakest that is decoded."""
    exponent: Annotated[float, Field(ge=1.5, le=6)] = USUAL_EXPONENT
    """`log_distance`: power falls as distance to this power. 2 is free space."""
    nakagami_m: Annotated[float, Field(ge=0.5, le=100)] | None = None
    """`log_distance`: fading, drawn for each frame and receiver. 1 is Rayleigh; more is milder. Default: none."""
    rate_mbps: float = 11.0
    """1, 2, 5.5 or 11, for broadcast and unicast alike."""

    @field_validator("rate_mbps")
    @classmethod
    def _is_dsss_rate(cls, rate: float) -> float:
        if rate not in (1, 2, 5.5, 11):
            raise ValueError(f"802.11b sends at 1, 2, 5.5 or 11 (got {rate:g})")
        return rate

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.model == "disc" and (self.nakagami_m or self.exponent != USUAL_EXPONENT):
            raise ValueError("exponent and nakagami_m need `model: log_distance`")
        if self.nakagami_m and self.reach > MAX_REACH:
            raise ValueError(
                f"with this fading, a range of {self.range:g} m lets frames carry {self.reach:,.0f} m, past the "
                f"limit of {MAX_REACH:,}; lower range"
            )
        return self

    @property
    def largest_gain(self) -> float:
        """By how much fading multiplies the power at most, `RARE` cases aside."""
        if not self.nakagami_m:
            return 1.0
        from scipy.special import gammainccinv

        return float(gammainccinv(self.nakagami_m, RARE)) / self.nakagami_m

    @property
    def reach(self) -> float:
        """Metres beyond which no frame is decoded."""
        return self.range * self.largest_gain ** (1 / self.exponent)

    @property
    def horizon(self) -> float:
        """Metres beyond which no frame interferes."""
        margin_db = 0 if self.model == "disc" else DETECTION_DBM - WEAKEST_DBM
        return self.reach * 10 ** (margin_db / 10 / self.exponent)

    @property
    def slot_us(self) -> int:
        """802.11b's 20 µs, stretched past 3 km so that an ACK can return in time, as real radios do."""
        return max(20, math.ceil(2 * self.reach / 300))
