"""The lies that an attack's `reports` can name."""

from collections.abc import Iterable

from ...core import InputError, Plugin, unknown_name
from .lie import Hide, Lie, Truth
from .slander import Slander

BUILT_IN: dict[str, type[Lie]] = {lie.name: lie for lie in (Hide, Truth, Slander)}


def lie_class(name: str, plugins: Iterable[Plugin] = ()) -> type[Lie]:
    """A built-in lie, or one in `plugins`. No name ever loads code."""
    lies = dict(BUILT_IN)
    for lie in (member for plugin in plugins for _, member in plugin.members()):
        if isinstance(lie, type) and issubclass(lie, Lie) and lies.setdefault(lie.name, lie) is not lie:
            raise InputError(f"two lies are named {lie.name!r}; give yours another `name`")
    if name not in lies:
        raise InputError(f"reports: {unknown_name('lie', name, lies)}. If it is a plug-in's, pass that with --plugin")
    return lies[name]
