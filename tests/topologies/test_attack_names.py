import os
import subprocess
import sys

import pytest

from fanetlab.topologies import load_scenario


def test_an_accent_names_the_same_attack_however_it_is_encoded():
    composed, decomposed = (
        load_scenario({"attacks": [{"type": "blackhole", "name": name}]}) for name in ("rus\u00e9", "ruse\u0301")
    )
    assert composed == decomposed
    assert decomposed.attacks[0].name == "rus\u00e9"


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, file names are Unicode in every locale")
def test_a_name_that_the_locale_cannot_give_to_a_file_is_refused_before_anything_flies():
    program = (
        "from fanetlab.topologies import Plan, load_scenario;"
        "Plan(load_scenario({'attacks': [{'type': 'blackhole', 'name': 'rus' + chr(233)}]}))"
    )
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    ran = subprocess.run([sys.executable, "-c", program], env=ascii_only, capture_output=True, text=True, check=False)
    assert "InputError" in ran.stderr
    assert "set PYTHONUTF8=1" in ran.stderr
