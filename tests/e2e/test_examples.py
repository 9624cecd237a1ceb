"""The example that scripts/demo runs gets the diagnosis that the demo is there to show."""

from harness import JobTest, main, on_stacks
from stacks import TESTS, UCX_STACKS, Stack

SOURCE = TESTS.parent / "examples" / "stalled_flush.c"


class Examples(JobTest):
    @on_stacks(*UCX_STACKS, repeats=3)
    def test_stalled_flush(self, stack: Stack) -> None:
        job = self.record(stack.launch(4, stack.compile(SOURCE)), "--hang-after", "3s", "--on-hang", "kill",
                          env={"UCX_TLS": "posix,self"})
        self.assertEqual(job.status, 124, job)
        finding = self.assert_diagnosed(job, "hang", "flush-stalled", [1])
        self.assert_points_at(finding, SOURCE, "cause")
        self.assert_has_place(finding["where"], SOURCE, "stuck")


if __name__ == "__main__":
    main()
