"""Unpacking compressed files and zip archives, within a limit."""

import bz2
import gzip
import lzma
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from ..errors import InputError

MAX_BYTES = 4 * 2**30
MOST_EXPANSION, ALWAYS_UNPACKED = 200, 256 * 2**20
"""Real tables shrink 50-fold at best. Bounding the ratio stops a bomb long before it reaches `MAX_BYTES`."""
MAX_FILES = 10_000
COMPRESSED: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zX": lzma.open}
UNSUPPORTED = (b"Rar!", b"7z\xbc\xaf", b"\x28\xb5\x2f\xfd")
WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
NO_DATA = re.compile(
    r"(.*/)?([._].*|(readme|licen[cs]e|changelog|sha\d+sums|thumbs\.db)[^/]*|.*\.(md|pdf|names|html))", re.I
)


def opening_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(512)


def is_workbook(path: Path) -> bool:
    if not opening_bytes(path).startswith(b"PK\x03\x04"):
        return opening_bytes(path).startswith(b"\xd0\xcf\x11\xe0")
    with zipfile.ZipFile(path) as archive:
        return not WORKBOOK_PARTS.isdisjoint(archive.namelist())


def data_files(names: Iterable[str]) -> list[str]:
    """Without hidden files and notes, and with `day2` before `day10`."""
    kept = [name for name in names if not NO_DATA.fullmatch(name)]
    return sorted(kept, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))


@contextmanager
def unpacked(path: Path) -> Iterator[list[Path]]:
    """The plain files in an archive, or else the file itself. Its content tells which it is, not its name."""
    if not path.is_file():
        raise InputError(f"{path} is a folder, not a file" if path.is_dir() else f"no such file: {path}")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**30} GiB")
    with tempfile.TemporaryDirectory() as folder:
        try:
            files = _unpack(path, Path(folder))
        except InputError:
            raise
        except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"cannot unpack {path}: {error}") from None
        if not files:
            raise InputError(f"{path} holds no data files")
        for start in map(opening_bytes, files):
            if start.startswith(UNSUPPORTED) or start[257:262] == b"ustar":
                raise InputError(f"{path} is a kind of archive that fanetlab does not read; unpack it first")
        yield files


def _unpack(path: Path, folder: Path) -> list[Path]:
    start, limit = opening_bytes(path), min(MAX_BYTES, max(ALWAYS_UNPACKED, MOST_EXPANSION * path.stat().st_size))
    too_large = InputError(
        f"{path} unpacks to more than the limit of {limit // 2**20:,} MiB for an archive of its size"
    )

    def copy(source: IO[bytes], name: str) -> Path:
        target = Path(tempfile.mkdtemp(dir=folder)) / name
        with source, target.open("wb") as file:
            while block := source.read(2**22):
                if file.write(block) and file.tell() > limit:
                    raise too_large
        return target

    for magic, open_compressed in COMPRESSED.items():
        if start.startswith(magic):
            return [copy(open_compressed(path), path.stem)]
    if not start.startswith(b"PK\x03\x04"):
        return [path]
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > limit:
            raise too_large
        if is_workbook(path):
            return [path]
        names = data_files(name for name in archive.namelist() if not name.endswith("/"))
        if len(names) > MAX_FILES:
            raise InputError(f"{path} holds more than the limit of {MAX_FILES:,} files")
        return [copy(archive.open(name), PurePosixPath(name).name) for name in names]
