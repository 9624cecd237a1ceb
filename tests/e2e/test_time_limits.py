"""Correct jobs that outlast a time limit, or are suspended. No rank may be blamed, and ranktape may not end them."""

import signal
import time
from collections.abc import Sequence

from harness import FULL, Job, main, on_stacks
from scenarios import HEALTHY, Answer, Scenario, ScenarioTest
from stacks import STACKS, Stack

SUSPENSION_S = 4
SUSPENDED = Scenario("healthy_ring.c", 3, Answer(["healthy"], ["--on-hang", "kill", "--hang-after", "3s"]),
                     arguments=["resumed"])


class TimeLimits(ScenarioTest):
    def test_the_limit_of_hydra_blames_no_rank(self) -> None:
        scenario = Scenario("healthy_all_compute.c", 3, HEALTHY, flags=["-DLONG_WAIT_S=50"], env={"MPIEXEC_TIMEOUT": "2"})
        job = self.start_scenario(scenario, STACKS["mpich"]).finish()
        self.assertEqual((job.report()["outcome"], job.report()["findings"]), ("interrupted", []), job)

    if FULL:  # it takes longer than the default --hang-after

        def test_plain_kill_spares_a_likely_hang(self) -> None:
            scenario = Scenario("healthy_slow_rank.c", 4, HEALTHY, flags=["-DLONG_WAIT_S=65"])
            job = self.start_scenario(scenario, STACKS["ompi4"], limit_s=150).finish()
            self.assert_answer(scenario, job)
            self.assertEqual([finding["severity"] for finding in job.report()["findings"]], ["warning"], job)


class Suspension(ScenarioTest):
    """The time in which a job is suspended does not count, even where it is longer than --hang-after."""

    def suspend(self, job: Job, pids: Sequence[int]) -> None:
        for pid in pids:
            job.signal(signal.SIGSTOP, pid)
        time.sleep(SUSPENSION_S)
        for pid in pids:
            job.signal(signal.SIGCONT, pid)
        time.sleep(1)  # a monitor that counts the gap needs a moment to act on it
        (self.work / "resumed").touch()
        self.assert_answer(SUSPENDED, job.finish())
        self.assert_healthy(job)

    @on_stacks()
    def test_of_the_ranks(self, stack: Stack) -> None:
        job = self.start_scenario(SUSPENDED, stack)
        self.suspend(job, [int(pid) for pid in job.await_stdout(r"pid (\d+)\n", SUSPENDED.ranks)])

    @on_stacks()
    def test_of_ranktape_too(self, stack: Stack) -> None:
        job = self.start_scenario(SUSPENDED, stack)
        job.await_stdout(r"pid (\d+)\n", SUSPENDED.ranks)
        # The isolated host's own process table. Its first process and the supervisor are no part of the job.
        commands = {int(entry.name): (entry / "cmdline").read_bytes() for entry in job.path("/proc").glob("[0-9]*")}
        self.suspend(job, [pid for pid, command in commands.items() if command and b"supervise" not in command])


if __name__ == "__main__":
    main()
