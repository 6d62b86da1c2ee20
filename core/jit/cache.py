"""Where compiled code is kept between processes, and the key that tells when it is out of date."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from types import CodeType, ModuleType
from typing import Any

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from ..errors import InputError


@contextmanager
def cache_folder(name: str) -> Iterator[Path]:
    """A writable folder in the cache, held by one process at a time."""
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("fanetlab"))
    folder = root / name
    with ExitStack() as held:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
            held.enter_context(FileLock(folder / "lock"))
        except OSError as error:
            raise InputError(
                f"cannot write to the cache of compiled code, {root} ({error.strerror}); "
                "set the environment variable NUMBA_CACHE_DIR to a folder that you may write to"
            ) from None
        yield folder


def code_digest(function: Callable[..., Any], *settings: object) -> str:
    """Covers `settings`, `function`, the compiled functions that it reaches, and every global that they read."""
    parts, seen = [repr(settings)], set[Any]()

    def add_function(function: Any) -> None:
        parts.append(f"{function.__module__}.{function.__qualname__}")
        if function not in seen:
            seen.add(function)
            for value in (function.__defaults__, *(cell.cell_contents for cell in function.__closure__ or ())):
                add_value(value, ())
            add_code(function.__code__, function.__globals__)

    def add_code(code: CodeType, namespace: dict[str, Any]) -> None:
        parts.append(repr((code.co_code, code.co_names, code.co_varnames, code.co_argcount)))
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                add_code(constant, namespace)
            else:
                add_value(constant, ())
        add_globals(namespace, code.co_names)

    def add_globals(namespace: dict[str, Any], names: tuple[str, ...]) -> None:
        for name in names:
            if name in namespace:
                add_value(namespace[name], tuple(other for other in names if other != name))

    def add_value(value: Any, attributes: tuple[str, ...]) -> None:
        if isinstance(value, ModuleType):
            add_globals(vars(value), attributes)
        elif hasattr(value, "py_func"):
            parts.append(repr(sorted(value.targetoptions.items())))
            add_function(value.py_func)
        elif isinstance(value, np.ndarray):
            parts.append(repr((value.dtype, value.shape, value.tobytes())))
        elif isinstance(value, tuple | frozenset):
            parts.append(f"{len(value)} of {getattr(value, '_fields', '')}")
            for item in value if isinstance(value, tuple) else sorted(value):
                add_value(item, attributes)
        else:  # a library's function is known by its name, as its repr holds an address
            parts.append(getattr(value, "__qualname__", None) or repr(value))

    add_function(function)
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16]
