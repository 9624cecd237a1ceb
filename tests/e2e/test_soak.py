"""Short jobs, several at a time on one host, a few of which exit with a status: 6 by default, and 10,000 with RANKTAPE_TEST_FULL=1."""

import random
import shlex

from harness import FULL, RANKTAPE, JobTest, main, on_stacks, own_lines
from stacks import STACKS, Stack

JOBS = 10_000 if FULL else 6
AT_ONCE = 6


class Soak(JobTest):
    def test_no_status_changes_and_nothing_stays(self) -> None:
        stacks = [STACKS[name] for name in ("ompi4", "ompi5-ucx", "mpich")]
        if stacks[1].why_missing:
            self.skip(stacks[1].why_missing)
        chance, script, statuses = random.Random(1), [], []
        for number in range(JOBS):
            stack = stacks[number % len(stacks)]
            statuses.append(chance.choice([0] * 9 + [3]))
            command = [RANKTAPE, "run", "--", *stack.launch(chance.randint(2, 4), stack.compile("hello.c"), statuses[-1])]
            script.append(f"{shlex.join(map(str, command))} >/dev/null; echo {number} $?")
        (self._scratch / "jobs").write_text("\0".join(script))
        job = self.execute(["xargs", "-0", "-n", 1, "-P", AT_ONCE, "-a", self._scratch / "jobs", "sh", "-c"], limit_s=JOBS + 120)
        ended = {tuple(map(int, line.split())) for line in job.stdout.splitlines()}
        self.assertEqual(ended, set(enumerate(statuses)), job)
        failed = statuses.count(3)
        self.assertEqual([line for line in own_lines(job) if not line.startswith("ranktape: healthy")],
                         ["ranktape: ERROR  rank-exited (proven)"] * failed, job)
        self.assertEqual(len(list(self.work.iterdir())), failed)
        self.assert_nothing_left(job)

    @on_stacks("ompi4", "ompi5")
    def test_the_launcher_ends_ranks_that_had_finished(self, stack: Stack) -> None:
        job = self.record(stack.launch(2, stack.compile("late_exit.c")))
        self.assertEqual((job.status, len(job.report()["findings"])), (3, 1), job)
        self.assertIn("status 3", self.assert_diagnosed(job, "error", "rank-exited", [0])["summary"])


if __name__ == "__main__":
    main()
