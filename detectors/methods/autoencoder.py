"""`autoencoder`: a network that learns to reproduce clean rows, and alarms at those that it cannot."""

from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any

import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from ..context import Context
from ..networks.registry import Widths
from ..one_class import OneClass
from ..options import Positive

if TYPE_CHECKING:
    from torch import Tensor, nn


@dataclass(eq=False, repr=False, kw_only=True)
class Autoencoder(OneClass):
    """Learns from clean runs only. A row's score is the squared error with which a narrow network reproduces it."""

    widths: Widths = (32, 8)
    """Of the encoder's layers, down to the narrowest. The decoder mirrors them."""
    epochs: Positive = 10
    """Passes over the rows."""
    batch_size: Positive = 128
    """Rows per step."""
    learning_rate: Annotated[float, Field(gt=0)] = 0.005
    """Adam's."""

    def fit_clean(self, X: pd.DataFrame, context: Context) -> None:
        from ..networks.torch_runtime import flat_state, named_weights, repeatable, tensor
        from ..training.epochs import Examples, Schedule, train_epochs

        rows, schedule = tensor(self.scaled(X)), Schedule(self.epochs, self.batch_size, self.learning_rate)
        examples = Examples(rows, rows, tensor(context.weight / context.weight.mean()))
        with repeatable(self.seed, threads=1):
            network = self._new_network()
            self.curve_ = list(train_epochs(network, examples, schedule, loss_of=_reconstruction_loss))
        self.weights_ = named_weights(network, flat_state(network))

    def outlier_score(self, X: pd.DataFrame, context: Context) -> NDArray[Any]:
        from ..networks.torch_runtime import apply_model, load_weights, repeatable, tensor

        rows = tensor(self.scaled(X))
        with repeatable(self.seed, threads=1):
            outputs = apply_model(load_weights(self._new_network(), self.weights_), rows)
            return _squared_error(outputs.double(), rows).numpy()  # a far outlier's square needs the range

    def _new_network(self) -> nn.Module:
        from torch import nn

        sizes = [len(self.mean_), *self.widths]
        layers = [part for pair in pairwise(sizes + sizes[-2::-1]) for part in (nn.Linear(*pair), nn.ELU())]
        return nn.Sequential(*layers[:-1])

    def costs(self) -> dict[str, float]:
        return {"model_bytes": sum(part.nbytes for part in self.weights_.values())}

    def findings(self) -> dict[str, Any]:
        return {"loss_curve": self.curve_}


def _squared_error(outputs: Tensor, rows: Tensor) -> Tensor:
    return (outputs - rows).square().mean(1)


def _reconstruction_loss(network: nn.Module, outputs: Tensor, rows: Tensor, shares: Tensor) -> Tensor:
    return _squared_error(outputs, rows) @ shares
