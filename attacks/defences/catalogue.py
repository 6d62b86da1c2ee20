"""The defences that a scenario can name."""

from collections.abc import Iterable

from ...core import InputError, Plugin, unknown_name
from ...core.plugins.classes import offered_classes
from .defence import Defence
from .sequence_check import SequenceCheck

BUILT_IN: dict[type[Defence], int] = {SequenceCheck: 1}
"""Each with its behaviour version. Raise it with any edit that changes what the defence does."""


def defence_classes(plugins: Iterable[Plugin] = ()) -> dict[str, type[Defence]]:
    """Built-in defences, those in `plugins`, and entry points of the group `fanetlab.defences`, by name."""
    return {name: defence for name, (defence, _) in _offered(plugins).items()}


def defence_named(name: str, plugins: Iterable[Plugin]) -> type[Defence]:
    if name not in (known := defence_classes(plugins)):
        raise InputError(f"defence: {unknown_name('defence', name, known)} (yours needs its plug-in)")
    return known[name]


def defence_digest(name: str, plugins: Iterable[Plugin]) -> str:
    """Covers the user's code behind a defence, and the built-in ones that it is or inherits from."""
    defence, plugin = _offered(plugins)[name]
    versions = [f"{base.name} {BUILT_IN[base]}" for base in defence.__mro__ if base in BUILT_IN]
    return " ".join([*versions, *([plugin.digest()] if plugin else [])])


def _offered(plugins: Iterable[Plugin]) -> dict[str, tuple[type[Defence], Plugin | None]]:
    return offered_classes("defences", Defence, BUILT_IN, plugins)
