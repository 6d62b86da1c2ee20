"""Writing files so that a crash or a full disk leaves either the old content or the new."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from .errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole. Readers of a Parquet folder skip it until then."""
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")  # two writers must not share one
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise InputError(
            f"cannot write {path}: {error.strerror or error}. What was written before is intact"
        ) from error
    finally:
        if partial.exists():
            partial.unlink()


def write_atomically(path: Path, content: bytes | str) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def write_json(path: Path, content: Any, indent: int | None = 2) -> None:
    write_atomically(path, json.dumps(content, indent=indent) + "\n")


def read_versioned_json(path: Path, what: str, newest: int) -> dict[str, Any]:
    """The manifest of a `what`, such as a dataset, if this release can read its format."""
    if not path.is_file():
        raise InputError(f"{path.parent} is not a fanetlab {what}: it has no {path.name}")
    try:
        content = json.loads(path.read_bytes())
        version = int(content["format_version"])
    except ValueError, KeyError, TypeError, RecursionError:
        raise InputError(f"{path} is truncated or damaged") from None
    if version > newest:
        raise InputError(
            f"{path.parent} has the newer {what} format {version}, and this release reads up to {newest}; "
            "upgrade fanetlab"
        )
    return content


def refuse_foreign(folder: Path, marker: str, what: str, beside: tuple[str, ...] = ()) -> None:
    """Never write among somebody else's files. `marker` is the file that makes `folder` a `what`."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; a {what} needs a folder")
    names = {file.name for file in folder.glob("[!.]*")}
    if marker not in names and names - set(beside):
        raise InputError(f"{folder} holds other files and is not a fanetlab {what}; choose a new or empty folder")


def has_keys(path: Path, *keys: str) -> bool:
    """Whether `path` is a JSON object with these keys. A name such as `model.json` does not show that it is ours."""
    try:
        return set(keys) <= json.loads(path.read_bytes()).keys()
    except OSError, ValueError, AttributeError, RecursionError:
        return False


def claim_folder(folder: Path, what: str) -> None:
    """Mark a new or empty folder as holding a `what`, or accept one that is so marked."""
    marker = folder / f".fanetlab-{what.replace(' ', '-')}"
    if not marker.exists():
        refuse_foreign(folder, marker.name, what)
        write_atomically(marker, "")


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Create `folder` and hold its lock, which the system releases if the process dies."""
    lock = FileLock(folder / ".lock", blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"another fanetlab process is writing to {folder}") from None
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from error
    try:
        yield
    finally:
        lock.release()
