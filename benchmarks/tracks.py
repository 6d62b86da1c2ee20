"""How the time to read a flight grows with its file: python benchmarks/tracks.py [POINTS]"""

import sys
import tempfile
import time
from pathlib import Path

from fanetlab.tests.flight_forms import FORMS, known_flight
from fanetlab.topologies.mobility.track_files import read_recording
from fanetlab.topologies.scenario.schema import Mobility


def cpu_seconds(form: str, points: int, file: Path) -> float:
    """The least of three readings."""
    content, keys = FORMS[form](known_flight(0, points))
    file.write_bytes(content)
    mobility, spent = Mobility(model="file", files=(str(file),), **keys), []
    for _ in range(3):
        began = time.process_time()
        read_recording(mobility)
        spent.append(time.process_time() - began)
    return min(spent)


if __name__ == "__main__":
    points = int(sys.argv[1]) if sys.argv[1:] else 5000
    print(f"| form | {points:,} points, s | {10 * points:,} points, s | ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for form in ("csv", "gzip", "tum", "iso_dates", "airdata", "gpx", "fcd", "ns2", "bonnmotion"):
            small, large = (cpu_seconds(form, size, Path(folder) / "flight") for size in (points, 10 * points))
            print(f"| {form} | {small:.3f} | {large:.3f} | {large / small:.1f} |")
