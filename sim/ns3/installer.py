"""Installing ns-3, whose wheels are for earlier Pythons. Only their C++ is used, which suits any."""

import subprocess
import sys
import sysconfig
from importlib.util import find_spec

from ...core import InputError

WHEEL = ("ns3==3.44.post0", "--python-version", "3.13", "--only-binary", ":all:", "--no-deps")


def install_ns3() -> None:
    """Download ns-3 with pip into this environment, unless it is there."""
    if not find_spec("cppyy"):
        raise InputError('ns-3 needs cppyy; first run, in the fanetlab folder: pip install ".[ns3]"')
    if find_spec("ns3"):
        return
    pip = [sys.executable, "-m", "pip", "install", "--quiet", *WHEEL, "--target", sysconfig.get_path("platlib")]
    if subprocess.run(pip, check=False).returncode:
        raise InputError("pip could not install ns-3, as it says above; ns-3's wheel exists only for x86-64 Linux")
