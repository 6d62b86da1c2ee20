"""Noticing a method that was meant as a hook, and that nothing would ever call."""

import difflib
import inspect
import re
from collections.abc import Iterator
from functools import cache
from types import CodeType
from typing import Any

from ..core import InputError


@cache
def check_hook_names(attack: type, hooks: tuple[str, ...]) -> None:
    """Refuse a public method that is named like a hook, unless the attack's own code uses it as a helper."""
    used = _names_used(attack)
    for name, _ in inspect.getmembers(attack, inspect.isroutine):
        if name.startswith("_") or name in hooks or name in used:
            continue
        nearest = difflib.get_close_matches(name.lower(), hooks, n=1, cutoff=0.75)
        if nearest or re.match(r"[oO]n[_A-Z]", name):
            raise InputError(
                f"{attack.__name__}.{name} would never be called: the hooks are {', '.join(hooks)}"
                + (f"; did you mean {nearest[0]!r}?" if nearest else ".")
                + " If it is a helper, begin its name with _"
            )


def _names_used(attack: type) -> set[str]:
    """The names in the code of its methods, and of the functions and classes that stand beside them."""
    methods = [function for base in attack.__mro__ for function in _functions(base)]
    modules = {method.__module__: method.__globals__ for method in methods}
    beside = [
        function
        for module, members in modules.items()
        for member in members.values()
        if (inspect.isfunction(member) or inspect.isclass(member)) and member.__module__ == module
        for function in _functions(member)
    ]
    # A misspelt hook that calls its namesake through `super()` is no use of that name.
    return {name for f in (*methods, *beside) for name in _names_in(f.__code__) if name != f.__name__}


def _functions(member: Any) -> Iterator[Any]:
    for value in vars(member).values() if inspect.isclass(member) else [member]:
        function = inspect.unwrap(value.fget if isinstance(value, property) else value)  # pyright: ignore[reportArgumentType]
        if inspect.isfunction(function):
            yield function


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
        elif isinstance(constant, str):  # for `getattr`
            yield constant
