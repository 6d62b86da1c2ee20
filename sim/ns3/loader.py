"""Loading ns-3's libraries and the bridge headers with cppyy."""

import importlib
import importlib.util
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from ...attacks import InputError

LIBRARIES = ("core", "network", "mobility", "propagation", "traffic-control", "internet", "wifi", "aodv")
HOW_TO_INSTALL = 'install it from the fanetlab folder with: pip install ".[ns3]"'


class Ns3Unavailable(InputError):
    """ns-3 is missing or does not load. The message says why."""


def ns3_folder() -> Path:
    """Where the wheel is. Finding out loads nothing."""
    spec = importlib.util.find_spec("ns3")
    for folder in map(Path, spec.submodule_search_locations or () if spec else ()):
        if (folder / "include" / "ns3").is_dir():
            return folder
    raise Ns3Unavailable(f"ns-3 is not installed; {HOW_TO_INSTALL}")


def load_ns3() -> Any:
    """cppyy, with the libraries that a swarm needs. `from ns import ns` would load all forty."""
    folder = ns3_folder()
    with FileLock(user_cache_path("fanetlab", ensure_exists=True) / "cppyy.lock"):  # its first import builds a file
        cppyy: Any = importlib.import_module("cppyy")
    cppyy.add_include_path(str(folder / "include"))
    for library in LIBRARIES:
        cppyy.load_library(str(next(folder.glob(f"lib*/libns3.44-{library}.*"))))
    return cppyy


@cache
def load_bridge() -> Any:
    """The C++ namespace `fanetlab`. It takes seconds, and belongs in a process that has no torch."""
    ns3_folder()
    try:
        cppyy = load_ns3()
        cppyy.include(str(Path(__file__).with_name("swarm.h")))
    except Exception as error:
        reason = next(iter(str(error).splitlines()), "ns-3.44's libraries are missing")
        raise Ns3Unavailable(f"ns-3 does not load ({type(error).__name__}: {reason}); {HOW_TO_INSTALL}") from error
    return cppyy.gbl.fanetlab
