"""How a model is hardened. Importing this does not import torch."""

from typing import Literal

from pydantic import BaseModel, Field

from ..options import CONFIG

Attribution = Literal["integrated_gradients", "lime", "both"]
Form = Literal["free", "band", "counts"]


class Hardening(BaseModel):
    """The keys of `harden`."""

    model_config = CONFIG

    epsilon: float = Field(default=0.03, gt=0, description="The size of the changes, in standard deviations.")
    form: Form = Field(default="band", description="What else limits them: `free`, `band` or `counts`.")
    key_features: int = Field(default=10, ge=1, description="How many of the best-ranked features are attacked.")
    attribution: Attribution = Field(
        default="both", description="How reliance on a feature is measured: `integrated_gradients`, `lime` or `both`."
    )
    alpha: float = Field(default=0.5, ge=0, le=1, description="The weight of that against the functionality score.")
    attack_steps: int = Field(default=2, ge=1, description="Steps of BIM. Half of the batches get FGSM.")
    retrain_for: int = Field(
        default=10, ge=0, description="Epochs of retraining, or rounds for `fl` and `fsfl`. 0 only ranks the features."
    )
