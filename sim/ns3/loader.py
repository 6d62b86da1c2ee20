"""Loading ns-3's libraries and the bridge headers with cppyy, once they have been seen to work on this machine."""

import ctypes
import hashlib
import importlib
import importlib.util
import os
import signal
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any

from llvmlite.binding import get_host_cpu_features

from ...core import InputError
from ...core.jit.cache import cache_folder

LIBRARIES = ("core", "network", "mobility", "propagation", "traffic-control", "internet", "wifi", "aodv")
HOW_TO_INSTALL = (
    'in the fanetlab folder, run: pip install ".[ns3]" && fanetlab install-ns3 (it exists only for x86-64 Linux)'
)
HOW_TO_REBUILD = (
    "cppyy's precompiled header may have been built for another processor. Rebuild it with: "
    'CLING_REBUILD_PCH=1 python -c "import cppyy". If other machines share this installation, '
    "set CLING_STANDARD_PCH to the path of a new file for this machine instead"
)
SELF_TEST_LIMIT_S = 600  # it may have to build the precompiled header first


class Ns3Unavailable(InputError):
    """ns-3 is missing or does not work. The message says why."""


def _package_folders(package: str) -> list[Path]:
    """Finding out loads nothing."""
    spec = importlib.util.find_spec(package)
    return list(map(Path, spec.submodule_search_locations or () if spec else ()))


def ns3_folder() -> Path:
    """Where the wheel is."""
    for folder in _package_folders("ns3"):
        if (folder / "include" / "ns3").is_dir():
            return folder
    raise Ns3Unavailable(f"ns-3 is not installed; {HOW_TO_INSTALL}")


def load_ns3() -> Any:
    """cppyy, with the libraries that a swarm needs. `from ns import ns` would load all forty."""
    folder = ns3_folder()
    with cache_folder("cppyy"):  # its first import builds a file
        cppyy: Any = importlib.import_module("cppyy")
    # cppyy would print a stack dump and carry on after a crash, again and again. Python's own `signal` works only
    # in the main thread, which a Dask worker's is not.
    for crash in (signal.SIGILL, signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGFPE):
        ctypes.CDLL(None).signal(crash, None)
    cppyy.add_include_path(str(folder / "include"))
    for library in LIBRARIES:
        cppyy.load_library(str(next(folder.glob(f"lib*/libns3.44-{library}.*"))))
    return cppyy


@cache
def load_bridge() -> Any:
    """The C++ namespace `fanetlab`. It takes seconds, and belongs in a process that has no torch.

    The first time on each machine and installation, a process of its own must survive a small flight.
    """
    ns3_folder()
    with cache_folder("ns3-self-tests") as passed:
        if not (passed / _installation_digest()).exists():
            _run_self_test()
            (passed / _installation_digest()).touch()  # anew, as the test may have built the header
    return load_untested_bridge()


def load_untested_bridge() -> Any:
    try:
        cppyy = load_ns3()
        cppyy.include(str(Path(__file__).with_name("swarm.h")))
    except InputError:
        raise
    except Exception as error:
        reason = next(iter(str(error).splitlines()), "ns-3.44's libraries are missing")
        raise Ns3Unavailable(f"ns-3 does not load ({type(error).__name__}: {reason}); {HOW_TO_INSTALL}") from error
    return cppyy.gbl.fanetlab


def _installation_digest() -> str:
    """Covers the processor, ns-3, the bridge, and cppyy's precompiled headers and options."""
    headers = [
        header
        for folder in (*_package_folders("cppyy"), *(folder / "etc" for folder in _package_folders("cppyy_backend")))
        for header in folder.glob("allDict.cxx.pch*")
    ]
    options = [os.environ.get(name, "") for name in ("CLING_STANDARD_PCH", "EXTRA_CLING_ARGS")]
    files = sorted({*headers, *map(Path, filter(None, options[:1])), ns3_folder(), *Path(__file__).parent.glob("*.h")})
    changed = [(file, file.stat().st_mtime_ns) for file in files if file.exists()]
    return hashlib.sha256(repr((get_host_cpu_features().flatten(), options, changed)).encode()).hexdigest()[:16]


def _run_self_test() -> None:
    try:
        test = subprocess.run(
            [sys.executable, "-P", "-m", f"{__package__}.self_test"],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=SELF_TEST_LIMIT_S,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise Ns3Unavailable(f"ns-3 hangs in a test flight; {HOW_TO_REBUILD}") from None
    if test.returncode == os.EX_UNAVAILABLE:
        raise Ns3Unavailable(test.stdout.splitlines()[-1])
    if test.returncode:
        last_words = test.stderr.strip().rpartition("\n")[2] or f"exit status {test.returncode}"
        cause = signal.strsignal(-test.returncode) if test.returncode < 0 else last_words
        raise Ns3Unavailable(f"ns-3 fails a test flight ({cause}); {HOW_TO_REBUILD}")
