"""What a dataset says about itself in `manifest.json`."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from ...core import InputError
from ...core.files import read_versioned_json, write_json

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
IMPORTED = "table"
"""The `engine` of a dataset that was not simulated."""


class Record(BaseModel):
    """Written back with exactly the keys that it was given, so a new field with a default changes no dataset's id."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)

    def changed(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)


class Code(Record):
    """What decides the numbers in a run, besides its scenario."""

    simulator: str
    """The engine's behaviour version and NumPy's release. The first release had a digest of its sources here."""
    ns3: str | None = None
    """The version of ns-3, on that engine."""
    attack_versions: dict[str, dict[str, int]] = {}
    """By attack, the behaviour versions of the built-in attacks that it is made of."""
    attacks: dict[str, str]
    """By attack, a digest of the user's code behind it. It is empty for a built-in one."""
    tracks: str
    """A digest of the files of flights, if there are any."""
    collectors: dict[str, str] = {}
    """By collector of the user's, a digest of the code behind it."""
    defences: dict[str, str] = {}
    """By defence, its behaviour version or a digest of the user's code behind it."""

    @property
    def is_first_release(self) -> bool:
        return "attack_versions" not in self.model_fields_set

    def of_attacks(self, names: Collection[str]) -> Self:
        """Without what it says of other attacks."""
        kept = {
            field: {name: value for name, value in getattr(self, field).items() if name in names}
            for field in {"attacks", "attack_versions"} & self.model_fields_set
        }
        return self.changed(**kept)


class SourceFile(Record):
    name: str
    fingerprint: str
    """Of its rows in any order."""
    order: str | None = None
    """Of its rows in their order, which decides a split."""


class Source(Record):
    """The table that a dataset was imported from."""

    label: str
    client: str | None = None
    group: str | None = None
    files: dict[str, SourceFile]
    """`table`, and perhaps `test`."""
    joined_files: list[str] = []
    """The files that make up `table`, if there are several."""
    classes: list[str]
    """The benign class first."""
    text_columns: list[str]
    order_columns: list[str]
    """Columns that only tell the order or time of the rows."""
    label_copies: list[str] = []
    """Columns that repeat the label. They are in `windows`, but are no features."""
    dropped_columns: list[str]
    skipped_rows: dict[str, int]
    """By reason."""
    skipped_examples: list[str] = []
    cells: dict[str, dict[str, int]]
    """By column, how many cells were missing, infinite or unreadable."""
    command: str
    """Imports it again."""


class _Manifest(Record):
    format_version: int
    engine: str
    runs: int
    features: list[str]
    versions: dict[str, str] = {}
    """Of Python and the libraries that flew its first runs."""
    content_id: str | None = None
    """Set when the dataset is frozen."""
    has_reports: bool = False
    """Whether freezing added the rows as reported, each run's role and the evaluation. The first release did not."""

    def write(self, folder: Path) -> None:
        write_json(folder / MANIFEST, self.as_json())


class ImportedManifest(_Manifest):
    source: Source


class CollectedColumn(Record):
    name: str
    collector: str
    unit: str
    meaning: str


class SimulatedManifest(_Manifest):
    scenario: dict[str, Any]
    """As the release that wrote it spelt it out."""
    code: Code
    collected: list[CollectedColumn] = []
    """The `features` that follow the 31. They are described here, as opening a dataset loads no collector."""
    before_extension: Before | None = None
    """Set while runs are moved in: what counts until that is done."""


class Before(Record):
    manifest: SimulatedManifest
    runs: list[str]


Manifest = SimulatedManifest | ImportedManifest


def read_manifest(folder: Path) -> Manifest:
    stored = read_versioned_json(folder / MANIFEST, "dataset", FORMAT_VERSION)
    try:
        return (ImportedManifest if stored.get("engine") == IMPORTED else SimulatedManifest).model_validate(stored)
    except ValidationError:
        raise InputError(f"{folder / MANIFEST} is truncated or damaged, or is not a fanetlab dataset's") from None
