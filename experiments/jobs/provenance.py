"""Which code made a result."""

import platform
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from ...core import source_digest

ROOT = Path(__file__).parents[2]
LIBRARIES = (
    "fanetlab",
    "numpy",
    "numba",
    "simpy",
    "ns3",
    "pyarrow",
    "pandas",
    "torch",
    "scikit-learn",
    "lightgbm",
    "flwr",
)
ENGINE_VERSIONS = {"ns3": 3, "simpy": 5}
"""Behaviour versions. Raise one with any edit that changes its tables, be it to flights, network or features."""


def installed(library: str) -> str | None:
    try:
        return version(library)
    except PackageNotFoundError:
        return None


def versions() -> dict[str, str]:
    found = {library: installed(library) for library in LIBRARIES}
    return {"python": platform.python_version()} | {name: found for name, found in found.items() if found}


def digest_of(*patterns: str) -> str:
    return source_digest(file for pattern in patterns for file in ROOT.glob(pattern))


@cache
def simulator_digest(engine: str) -> str:
    """The engine's behaviour version, and NumPy's release, with which its random streams may change."""
    numpy = ".".join(version("numpy").split(".")[:2])
    return f"behaviour {ENGINE_VERSIONS[engine]} numpy {numpy}"


@cache
def detector_digest() -> str:
    libraries = [installed(name) for name in ("torch", "scikit-learn", "lightgbm", "flwr", "numpy")]
    return f"{digest_of('detectors/**/*.py', 'attacks/lies/*.py', 'experiments/pipeline/fits.py')} {libraries}"
