"""The keys that say how a table of positions is to be read."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from ...core.section import Section

SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0, "d": 86_400.0}
METRES = {"m": 1.0, "mm": 1e-3, "cm": 1e-2, "km": 1e3, "ft": 0.3048}
DEGREES = {"deg": 1.0, "deg_e7": 1e-7, "rad": 180 / math.pi}
SCALES: Mapping[str, Mapping[str, float]] = {
    "time": SECONDS, "x": METRES, "y": METRES, "z": METRES, "latitude": DEGREES, "longitude": DEGREES,
}  # fmt: skip
SPELLINGS = {
    "s": "sec second",
    "ms": "msec millis millisecond",
    "us": "usec μs micros microsecond",
    "ns": "nsec nanos nanosecond",
    "min": "minute",
    "h": "hr hour",
    "d": "day",
    "m": "meter metre",
    "mm": "millimeter millimetre",
    "cm": "centimeter centimetre",
    "km": "kilometer kilometre",
    "ft": "feet foot",
    "deg": "degree °",
    "deg_e7": "dege7 e7",
    "rad": "radian",
}
_SYMBOLS = {word + end: unit for unit, words in SPELLINGS.items() for word in words.split() for end in ("", "s")}


def unit_symbol(unit: Any) -> Any:
    """`Milliseconds` as `ms`. Anything but text is left for validation to refuse."""
    return _SYMBOLS.get(folded := unit.strip().casefold(), folded) if isinstance(unit, str) else unit


Column = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)] | None
Time = Annotated[Literal["s", "ms", "us", "ns", "min", "h", "d"] | None, BeforeValidator(unit_symbol)]
Length = Annotated[Literal["m", "mm", "cm", "km", "ft"] | None, BeforeValidator(unit_symbol)]
Angle = Annotated[Literal["deg", "deg_e7", "rad"] | None, BeforeValidator(unit_symbol)]


class TrackColumns(Section):
    """Columns by name, or by number from 1 in a table with no header. A `-` in front flips an axis."""

    time: Column = None
    """Numbers, or dates with times."""
    x: Column = None
    """East."""
    y: Column = None
    """North."""
    z: Column = None
    """Height."""
    latitude: Column = None
    """With `longitude`, in place of `x` and `y`."""
    longitude: Column = None
    """WGS 84."""
    node: Column = None
    """Tells the UAVs of one table apart."""


class TrackUnits(Section):
    """The columns' units. The default is what the header states, or else seconds, metres and degrees."""

    time: Time = None
    """`s`, `ms`, `us`, `ns`, `min`, `h` or `d`."""
    x: Length = None
    """`m`, `mm`, `cm`, `km` or `ft`."""
    y: Length = None
    """Default: as `x`."""
    z: Length = None
    """`m`, `mm`, `cm`, `km` or `ft`."""
    latitude: Angle = None
    """`deg`, `rad`, or `deg_e7` for degrees × 10⁷."""
    longitude: Angle = None
    """Default: as `latitude`."""
