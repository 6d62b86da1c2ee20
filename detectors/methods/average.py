"""An average over windows that can be continued."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class Average:
    """An exponential one, over about `memory` windows. That grows at first, so that it soon forgets the take-off."""

    def __init__(self, memory: float) -> None:
        self._memory, self._windows, self._average = memory, 0, np.float32(0)

    def after_each(self, values: NDArray[Any]) -> NDArray[np.float32]:
        """`values` are those of the next windows, along the first axis."""
        averages = np.empty(values.shape, np.float32)
        for window, value in enumerate(values):
            span = np.float32(min(1 + self._windows / 3, self._memory + 0.5))
            averages[window] = self._average = self._average + (value - self._average) / span
            self._windows += 1
        return averages
