"""The attacks that a scenario can name."""

from collections.abc import Iterable

from .attack import Attack
from .errors import InputError
from .plugins import Plugin, plugin_members

BUILT_IN = tuple(Plugin(f"{__package__}.{module}") for module in ("sinkhole", "flooding", "forged_errors"))


def attack_classes(plugins: Iterable[Plugin] = ()) -> dict[str, type[Attack]]:
    """Built-in attacks, those in `plugins`, and entry points of the group `fanetlab.attacks`, by name."""
    classes: dict[str, type[Attack]] = {}
    for _, attack in plugin_members((*BUILT_IN, *plugins), "fanetlab.attacks"):
        if not (isinstance(attack, type) and issubclass(attack, Attack)):
            continue
        if classes.setdefault(attack.name, attack) is not attack:
            raise InputError(f"two attacks are named {attack.name!r}; give yours another `name`")
    return classes
