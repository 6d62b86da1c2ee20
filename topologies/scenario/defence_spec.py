"""A scenario's `defence`."""

from typing import Annotated

from pydantic import BeforeValidator

from ...attacks import Defence
from ...attacks.defences.catalogue import defence_digest, defence_named
from ...core import Plugin
from ...core.section import AnyCase, Entry, plain_name

DefenceClass = type[Defence]
OrNone = BeforeValidator(lambda given: None if plain_name(given) == "none" else given)


class DefenceSpec(Entry):
    """What honest nodes do to protect themselves. Further keys are the defence's own settings."""

    type: Annotated[str, AnyCase]
    """A built-in defence, or a plug-in's."""

    def class_among(self, plugins: tuple[Plugin, ...]) -> DefenceClass:
        return defence_named(self.type, plugins)

    def digest(self, plugins: tuple[Plugin, ...]) -> str:
        return defence_digest(self.type, plugins)

    def spelt_out(self, plugins: tuple[Plugin, ...]) -> DefenceSpec:
        """A copy with every setting validated, and defaults for those not given."""
        return DefenceSpec(type=self.type, **self.class_among(plugins).resolve(self.settings))
