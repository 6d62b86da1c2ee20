"""An entry of a scenario's `collectors`. Only its name and settings are known here, and not its class."""

from typing import Annotated

from ...core.section import AnyCase, Entry


class CollectorSpec(Entry):
    """A collector. Further keys are its own settings."""

    type: Annotated[str, AnyCase]
    """A built-in collector, or a plug-in's."""
