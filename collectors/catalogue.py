"""The collectors that a scenario can name, and the columns that they may add."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ..core import InputError, Plugin, unknown_name
from ..core.plugins.classes import offered_classes
from ..topologies.scenario.collector_spec import CollectorSpec
from .dataset.card import is_standard_column
from .measuring.collector import Collector
from .measuring.features import Feature
from .measuring.node_by_node import blaming
from .measuring.radio import Radio

BUILT_IN: tuple[type[Collector], ...] = (Radio,)
"""Their behaviour version is the engines', as for the 31 features."""


class Chosen(NamedTuple):
    """A scenario's further collectors, loaded and checked."""

    collectors: list[Collector]
    columns: list[Feature]
    """The `group` of each is its collector's name."""
    spelt_out: list[dict[str, Any]]
    """The scenario's entries, with defaults for the settings that were not given."""
    digests: dict[str, str]
    """By name, of the user's code behind those that are not built in."""


def collector_classes(plugins: Iterable[Plugin] = ()) -> dict[str, type[Collector]]:
    """Built-in collectors, those in `plugins`, and entry points of the group `fanetlab.collectors`, by name."""
    return {name: collector for name, (collector, _) in _offered(plugins).items()}


def choose(specs: Sequence[CollectorSpec], plugins: Iterable[Plugin] = ()) -> Chosen:
    known, collectors, spelt_out, digests = _offered(plugins) if specs else {}, [], [], {}
    for spec in specs:
        if spec.type not in known:
            raise InputError(f"collectors: {unknown_name('collector', spec.type, known)} (yours needs its plug-in)")
        cls, plugin = known[spec.type]
        with blaming(spec.type):
            spelt_out.append(CollectorSpec(type=spec.type, **cls.resolve(spec.settings)).model_dump(mode="json"))
            collectors.append(cls(**spec.settings))
        if plugin:
            digests[spec.type] = plugin.digest()
    return Chosen(collectors, columns_of(collectors), spelt_out, digests)


def columns_of(collectors: Iterable[Collector]) -> list[Feature]:
    """Refuse a column whose name is unfit or taken."""
    columns: dict[str, Feature] = {}
    for collector in collectors:
        with blaming(collector.name):
            described = collector._described()
        for column in described:
            name, whose = column.name, f"the collector {collector.name!r} cannot have a column {column.name!r}"
            if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z]\w{0,59}", name)):
                raise InputError(f"{whose}; use a letter, and then up to 59 letters, digits and _")
            if is_standard_column(name):
                raise InputError(f"{whose}, as a dataset's tables have one of that name; rename it")
            if name in columns:
                raise InputError(f"{whose}, as {columns[name].group!r} before it has one of that name")
            columns[name] = column._replace(group=collector.name)
    return list(columns.values())


def _offered(plugins: Iterable[Plugin]) -> dict[str, tuple[type[Collector], Plugin | None]]:
    return offered_classes("collectors", Collector, BUILT_IN, plugins)
