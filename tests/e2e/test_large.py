"""Jobs of over 1,024 ranks are read from their hosts' summaries. The recording is a real one, enlarged."""

import subprocess

from harness import JobTest, main, output_of, report, timeline
from scenarios import EAGER_KILL
from stacks import BUILD, STACKS

RANKS, CULPRIT = 1500, 1000


class Summaries(JobTest):
    def test_every_view_of_a_large_job(self) -> None:
        stack = STACKS["ompi4-ucx"]
        self.make_gate()
        small = self.record(stack.launch(2, stack.compile("held_up.c")), *EAGER_KILL)
        large = self.work / "large"
        subprocess.run([BUILD / "bench" / "enlarge", small.recording, str(RANKS), large], check=True)
        found = report(large)
        finding, = found["findings"]
        self.assertEqual((finding["kind"], finding["culprits"], len(finding["victims"]), found["notes"]), ("rank-outside", [CULPRIT], RANKS - 1, []))
        self.assertEqual([rank["rank"] for rank in found["ranks"]], [0, CULPRIT])
        self.assert_points_at(finding, "handshake.h", "read")
        self.assertEqual([rank["stack"] for rank in found["ranks"]], [rank["stack"] for rank in small.report()["ranks"]])
        self.assertRegex(output_of("report", large), r"ranks 0-999,1001-1499 +main held_up.c:\d+ > MPI_Barrier")
        self.assertEqual(len(timeline(large, "--rank", 1234)), len(small.timeline("--rank", 0)))
        self.assertRegex(output_of("top", large), r"1000 .* outside")
        self.assertLess(len(output_of("report", "--markdown", large)), 20_000)
        output_of("bundle", "-o", self.work / "bundle", large)
        self.assertEqual(report(self.work / "bundle"), found)


if __name__ == "__main__":
    main()
