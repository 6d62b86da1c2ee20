"""The subclasses of one base class that a file can name."""

from collections.abc import Iterable
from typing import Any

from ..errors import InputError
from .loading import Plugin, offers


def offered_classes(
    what: str, base: type, built_in: Iterable[Any], plugins: Iterable[Plugin]
) -> dict[str, tuple[Any, Plugin | None]]:
    """By `name`: the `built_in` ones, those in `plugins`, and the entry points of `fanetlab.<what>`."""
    known: dict[str, tuple[Any, Plugin | None]] = {cls.name: (cls, None) for cls in built_in}
    for _, cls, plugin in offers(plugins, f"fanetlab.{what}"):
        if isinstance(cls, type) and issubclass(cls, base) and cls is not base:
            name = vars(cls)["name"]
            if known.setdefault(name, (cls, plugin))[0] is not cls:
                raise InputError(f"two {what} are named {name!r}; give yours another `name`")
    return known
