"""`difs_cnn`: train, rank the features, attack the best ten, and train again on the adversarial rows."""

from dataclasses import dataclass
from typing import Annotated, Self

import pandas as pd
from pydantic import Field

from ...core import InputError
from ..adversarial.options import Attribution, Form, Hardening
from ..context import Context
from ..detector import Labels
from ..networks.registry import ModelSpec
from ..options import Positive, Share
from .central import Central


@dataclass(eq=False, repr=False, kw_only=True)
class Difs(Central):
    """A three-block CNN, retrained on adversarial changes to its most important features."""

    model: ModelSpec = "deep_cnn"
    """A model's name, or a mapping with `type` and its sizes."""
    epochs: Positive = 20
    """Most passes in the first training."""
    batch_size: Positive = 2048
    """Rows per step."""
    learning_rate: Annotated[float, Field(gt=0)] = 0.001
    """Adam's, halved after two epochs without gain."""
    patience: Positive | None = 5
    """Stop after this many epochs without gain on held-out rows, and keep the best."""
    balance_classes: bool = True
    """Weight each class by the inverse of its frequency."""
    attribution: Attribution = "both"
    """How the model's reliance on a feature is measured."""
    alpha: Share = 0.5
    """The weight of that against the functionality score."""
    key_features: Positive = 10
    """How many features are attacked."""
    epsilon: Annotated[float, Field(gt=0)] = 0.03
    """The size of the changes in retraining, in standard deviations."""
    form: Form = "band"
    """What else limits them."""
    attack_steps: Positive = 2
    """Steps of BIM in retraining. Half of the batches get FGSM."""
    retrain_epochs: Annotated[int, Field(ge=0)] = 10
    """Most passes in retraining. 0 leaves the CNN unhardened."""

    def hardening(self) -> Hardening:
        if self.harden is not False:
            raise InputError("it is always hardened; give epsilon and the other keys of `harden` beside `model`")
        options = {name: getattr(self, name) for name in Hardening.model_fields if name != "retrain_for"}
        return Hardening(retrain_for=self.retrain_epochs, **options)

    def fit(self, X: pd.DataFrame, y: Labels, context: Context) -> Self:
        self.key_names_ = super().fit(X, y, context).attacked_features()
        return self
