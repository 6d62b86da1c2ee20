"""The attacks that a scenario can name."""

from collections.abc import Iterable

from ..core import InputError, Plugin
from ..core.plugins.loading import offers
from .attack import Attack

BUILT_IN = tuple(
    Plugin(f"{__package__}.{module}") for module in ("sinkhole", "blackhole", "grayhole", "flooding", "forged_errors")
)


def attack_classes(plugins: Iterable[Plugin] = ()) -> dict[str, type[Attack]]:
    """Built-in attacks, those in `plugins`, and entry points of the group `fanetlab.attacks`, by name."""
    return {name: attack for name, (attack, _) in _attacks(plugins).items()}


def attack_digest(name: str, plugins: Iterable[Plugin]) -> str:
    """Covers the user's code behind an attack. It is empty for a built-in one."""
    plugin = _attacks(plugins)[name][1]
    return "" if plugin in BUILT_IN else plugin.digest()


def _attacks(plugins: Iterable[Plugin]) -> dict[str, tuple[type[Attack], Plugin]]:
    attacks: dict[str, tuple[type[Attack], Plugin]] = {}
    for _, attack, plugin in offers((*BUILT_IN, *plugins), "fanetlab.attacks"):
        if not (isinstance(attack, type) and issubclass(attack, Attack)):
            continue
        if attacks.setdefault(attack.name, (attack, plugin))[0] is not attack:
            raise InputError(f"two attacks are named {attack.name!r}; give yours another `name`")
    return attacks
