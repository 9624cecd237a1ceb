"""A saved recording is a bundle of one scenario on one stack, and the lines that its source's markers had then."""

import json
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "e2e"))

from scenarios import Scenario, families, scenarios_of

RECORDINGS = HERE / "recordings"


@cache
def scenarios_by_name() -> dict[str, Scenario]:
    return {scenario.name: scenario for family in families() for scenario in scenarios_of(family, is_full=True)}


@dataclass(frozen=True)
class Saved:
    name: str  # SCENARIO.STACK

    @property
    def scenario(self) -> Scenario:
        return scenarios_by_name()[self.name.partition(".")[0]]

    @property
    def stack(self) -> str:
        return self.name.partition(".")[2]

    @property
    def bundle(self) -> Path:
        return RECORDINGS / f"{self.name}.tar.zst"

    @property
    def markers(self) -> Path:
        """Holds {"FILE:MARKER": LINE}."""
        return RECORDINGS / f"{self.name}.json"

    def line_of(self, source: str, marker: str) -> int:
        line = json.loads(self.markers.read_text()).get(f"{source}:{marker}")
        if line is None:
            raise AssertionError(f"{source} had no marker '{marker}' when it was recorded. Run: tests/replay/record {self.name}")
        return line


def all_saved() -> list[Saved]:
    return [Saved(path.name.removesuffix(".tar.zst")) for path in sorted(RECORDINGS.glob("*.tar.zst"))]
