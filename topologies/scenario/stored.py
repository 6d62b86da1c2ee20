"""Scenarios as an earlier release stored them, which lack the keys that were added since."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic_core import to_jsonable_python

from ...attacks import Attack, attack_classes
from ...core import InputError
from .schema import AttackSpec, Scenario
from .vary import attack_of


def migrated(stored: Mapping[str, Any], classes: Mapping[str, type[Attack]]) -> dict[str, Any]:
    """`stored` as this release would write it. A new key's default must mean what was done before it existed."""
    scenario = Scenario.parse(stored, "the stored scenario")
    attacks = list(scenario.attacks)
    for number, attack in enumerate(attacks):
        with suppress(InputError):  # its plug-in is gone or has other settings, so it differs anyway
            attacks[number] = attack.spelt_out(classes)
    return scenario.model_copy(update={"attacks": tuple(attacks)}).model_dump(mode="json")


def without_defaults(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Only what differs from the defaults, which is the same whichever release wrote it."""
    classes = attack_classes()

    def bare(attack: dict[str, Any]) -> dict[str, Any]:
        built_in = classes.get(attack["type"])
        own = {key: value for key, value in attack.items() if not _is_default(built_in, key, value)}
        return own | {"of": [bare(part) for part in attack.get("of", ())]}

    scenario = Scenario.parse(stored, "the stored scenario").model_dump(mode="json", exclude_defaults=True)
    return scenario | {"attacks": [bare(attack) for attack in scenario["attacks"]]}


def draws_for(stored: Mapping[str, Any], attack: str | None) -> dict[str, Any]:
    """The part of `vary` that draws the settings of `attack`; or for None, what all runs of a topology share."""
    return {key: drawn for key, drawn in stored.get("vary", {}).items() if attack_of(key) == attack}


def _is_default(attack: type[Attack] | None, key: str, value: Any) -> bool:
    is_setting = key not in AttackSpec.model_fields and hasattr(attack, key)
    return is_setting and to_jsonable_python(getattr(attack, key)) == value
