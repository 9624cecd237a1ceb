"""Recordings of every format open whole. Their programs are gone, so they have no lines.

Each recording is of programs/ucx/ucp_put.c on three ranks, with a put far outside its region. Each bundle is of
programs/deadlock.c, and has its lines. Each core is of programs/commands/burst_then_crash.c, with all memory but the tape
cleared.
"""

from collections import Counter

from harness import JobTest, main, report, timeline
from stacks import TESTS


class Samples:
    name: str
    has_estimates: bool

    def test_recording(self) -> None:
        sample = TESTS / "samples" / self.name
        found = report(sample)
        self.assertEqual(found["outcome"], "crash")
        self.assertEqual([(one["kind"], one["culprits"]) for one in found["findings"]], [("unregistered-address", [0])])
        self.assertEqual([rank["rank"] for rank in found["ranks"] if rank["stack"] and rank["endpoints"]], [0, 1, 2])
        self.assertEqual([note for note in found["notes"] if "--debug-dir" not in note], [])
        counts = Counter(event["event"] for event in timeline(sample))
        self.assertEqual([counts[name] for name in ("process.start", "transfer.put", "mkey.register")], [3, 1, 3])

    def test_bundle(self) -> None:
        sample = TESTS / "samples" / f"{self.name}.tar.zst"
        found = report(sample)
        finding, = found["findings"]
        self.assertEqual((finding["kind"], finding["culprits"], finding["where"][0]["line"], found["notes"]), ("deadlock", [0, 1], 8, []))
        self.assertEqual([event["call"] for event in timeline(sample, "--rank", 1, "--event", "call.begin")], ["MPI_Init", "MPI_Recv"])

    def test_core(self) -> None:
        sample = TESTS / "samples" / f"{self.name}.core.zst"
        found = report(sample)
        self.assertEqual([(one["kind"], one["culprits"]) for one in found["findings"]], [("signal", [0])])
        self.assertEqual([(one["call"], one["tag"]) for one in found["ranks"][0]["pending"]], [("MPI_Isend", 7), ("MPI_Recv", 7)])
        events = timeline(sample, "--event", "call.begin")
        numbers = [event["number"] for event in events if event["call"] == "MPI_Isend"]
        self.assertEqual(numbers, list(range(1, 1001)))
        self.assertEqual(any("time_estimated" in event for event in events), self.has_estimates)


class Format1(Samples, JobTest):
    name, has_estimates = "format-1", False


class Format2(Samples, JobTest):
    name, has_estimates = "format-2", True


class OtherProcessors(JobTest):
    """From emulated machines: a rank in pause() beside one in a barrier, and programs/ends/crash_stack_overflow.c."""

    def test_system_calls_and_registers_are_understood(self) -> None:
        for processor in ("aarch64", "power"):
            for name, kind, words in (("hang", "rank-outside", "asleep in pause"), ("crash", "stack-overflow", "in smooth")):
                with self.subTest(f"{processor}-{name}"):
                    finding, = report(TESTS / "samples" / f"{processor}-{name}.tar.zst")["findings"]
                    self.assertEqual((finding["kind"], finding["culprits"]), (kind, [1]))
                    self.assertIn(words, finding["summary"])


if __name__ == "__main__":
    main()
