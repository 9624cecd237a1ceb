"""Recordings of every format open whole. Their programs are gone, so they have no lines.

Each recording is of programs/ucx/ucp_put.c on three ranks, with a put far outside its region. Each bundle is of
programs/deadlock.c, and has its lines.
"""

from collections import Counter

from harness import JobTest, main, report, timeline
from stacks import TESTS


class Samples(JobTest):
    def test_format_1(self) -> None:
        sample = TESTS / "samples" / "format-1"
        found = report(sample)
        self.assertEqual(found["outcome"], "crash")
        self.assertEqual([(one["kind"], one["culprits"]) for one in found["findings"]], [("unregistered-address", [0])])
        self.assertEqual([rank["rank"] for rank in found["ranks"] if rank["stack"] and rank["endpoints"]], [0, 1, 2])
        self.assertEqual([note for note in found["notes"] if "--debug-dir" not in note], [])
        counts = Counter(event["event"] for event in timeline(sample))
        self.assertEqual([counts[name] for name in ("process.start", "transfer.put", "mkey.register")], [3, 1, 3])

    def test_bundle_of_format_1(self) -> None:
        sample = TESTS / "samples" / "format-1.tar.zst"
        found = report(sample)
        finding, = found["findings"]
        self.assertEqual((finding["kind"], finding["culprits"], finding["where"][0]["line"], found["notes"]), ("deadlock", [0, 1], 8, []))
        self.assertEqual([event["call"] for event in timeline(sample, "--rank", 1, "--event", "call.begin")], ["MPI_Init", "MPI_Recv"])


if __name__ == "__main__":
    main()
