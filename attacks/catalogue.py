"""The attacks that a scenario can name."""

from collections.abc import Iterable

from ..core import InputError, Plugin
from ..core.plugins.loading import offers
from .attack import Attack

BUILT_IN = {
    "sinkhole": 1,
    "blackhole": 1,
    "grayhole": 1,
    "flooding": 1,
    "forged_errors": 1,
    "dropper": 1,
    "data_flood": 1,
    "wormhole": 1,
    "sybil": 1,
    "jammer": 1,
    "replay": 1,
}
"""Each attack's module and behaviour version. Raise it with any edit that changes what the attack does."""
_MODULES = {f"{__package__}.{name}": name for name in BUILT_IN}


def attack_classes(plugins: Iterable[Plugin] = ()) -> dict[str, type[Attack]]:
    """Built-in attacks, those in `plugins`, and entry points of the group `fanetlab.attacks`, by name."""
    return {name: attack for name, (attack, _) in _attacks(plugins).items()}


def attack_digest(name: str, plugins: Iterable[Plugin]) -> str:
    """Covers the user's code behind an attack. It is empty for a built-in one."""
    plugin = _attacks(plugins)[name][1]
    return "" if plugin.location in _MODULES else plugin.digest()


def first_release_digest(name: str, plugins: tuple[Plugin, ...]) -> str:
    """As the first release's datasets hold it: of the user's files in which the class and its bases are written."""
    given = {plugin.load().__name__: plugin for plugin in plugins}
    modules = dict.fromkeys(base.__module__ for base in attack_classes(plugins)[name].__mro__)
    own = [module for module in modules if module != "builtins" and not module.startswith("fanetlab.")]
    holders = (given.get(module) or given.get(module.partition(".")[0]) or Plugin(module) for module in own)
    return " ".join(plugin.files_digest() for plugin in holders)


def behaviour_versions(attack: type[Attack]) -> dict[str, int]:
    """Of the built-in attacks that `attack` is or inherits from."""
    names = [_MODULES[base.__module__] for base in attack.__mro__ if base.__module__ in _MODULES]
    return {name: BUILT_IN[name] for name in names}


def _attacks(plugins: Iterable[Plugin]) -> dict[str, tuple[type[Attack], Plugin]]:
    attacks: dict[str, tuple[type[Attack], Plugin]] = {}
    for _, attack, plugin in offers((*map(Plugin, _MODULES), *plugins), "fanetlab.attacks"):
        if not (isinstance(attack, type) and issubclass(attack, Attack)):
            continue
        if attacks.setdefault(attack.name, (attack, plugin))[0] is not attack:
            raise InputError(f"two attacks are named {attack.name!r}; give yours another `name`")
    return attacks
