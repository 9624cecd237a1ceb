"""Diagnoses saved recordings of the scenarios, with no job, and checks each against the answer beside its program.

    python3 tests/replay/test_replay.py -k deadlock_probes

The recordings stay as the release that made them wrote them, so they also show that old bundles still open.
"""

import re
import unittest

from saved import HERE, Saved, all_saved  # first, because it puts tests/e2e on the path

from harness import main, output_of, report, timeline
from scenarios import faults_of_report

KINDS = HERE.parent.parent / "src" / "diagnose" / "kinds.h"


class Replay(unittest.TestCase):
    def replay(self, saved: Saved) -> None:
        found, text = report(saved.bundle), output_of("report", saved.bundle)
        self.assertEqual(faults_of_report(saved.scenario, found, saved.line_of), [], f"\n{text}")
        self.assertIn(found["findings"][0]["kind"] if saved.scenario.answer.kinds else "healthy", text.lower())
        times = [event["time_ns"] for event in timeline(saved.bundle)]
        self.assertTrue(times and times == sorted(times), "the timeline is empty or out of order")

    def test_every_kind_has_a_recording(self) -> None:
        declared = set(re.findall(r'KIND\(\w+, "([a-z-]+)"', KINDS.read_text()))
        recorded = {kinds[0] for saved in all_saved() if len(kinds := saved.scenario.answer.kinds) == 1}
        self.assertEqual(recorded, declared, f"Each kind in {KINDS.name} needs a scenario, saved with tests/replay/record.")


for one in all_saved():
    setattr(Replay, f"test_{one.name.replace('.', '_on_').replace('-', '_')}", lambda case, saved=one: case.replay(saved))

if __name__ == "__main__":
    main()
