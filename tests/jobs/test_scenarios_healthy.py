"""Correct programs that look hung for a while. None may be called a proven hang, or be ended."""

import os
import signal
import time
from collections.abc import Sequence
from pathlib import Path

from harness import FULL, Job, main, on_stacks
from scenarios import (HEALTHY, OVER_LOOPBACK, SPAWNING_STACKS, SUSPECTED_BUT_HEALTHY, Answer, Scenario, ScenarioTest,
                       scenario_tests)
from stacks import STACKS, Stack, Word

SUSPENSION_S = 4
SUSPENDED = Scenario("healthy_ring.c", 3, Answer(["healthy"], ["--on-hang", "kill", "--hang-after", "3s"]),
                     arguments=["resumed"])


def crowded(stack: Stack, program: Path) -> Sequence[Word]:
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    return stack.launch(16, "taskset", "-c", cores, program)


@scenario_tests(
    Scenario("healthy_own_sigsegv.c", 2, HEALTHY),
    Scenario("healthy_two_windows.c", 4, HEALTHY, ["ompi4-ucx", "ompi5-ucx"]),
    Scenario("healthy_all_compute.c", 2, SUSPECTED_BUT_HEALTHY),
    Scenario("healthy_straggler.c", 3, SUSPECTED_BUT_HEALTHY),
    Scenario("healthy_slow_rank.c", 4, HEALTHY),
    Scenario("healthy_computes_between_tests.c", 2, HEALTHY),
    Scenario("healthy_busy_manager.c", 4, HEALTHY),
    Scenario("healthy_huge_transfer.c", 2, HEALTHY),
    Scenario("healthy_slow_reduction.c", 3, HEALTHY),
    Scenario("healthy_slow_write.c", 3, HEALTHY, flags=["-rdynamic"]),
    Scenario("healthy_thread_sends_later.c", 2, HEALTHY),
    Scenario("healthy_mutex_held_by_worker.c", 2, HEALTHY),
    Scenario("healthy_slow_start.c", 3, HEALTHY),
    Scenario("healthy_slow_finalize.c", 3, HEALTHY),
    Scenario("healthy_any_of.c", 5, HEALTHY),
    Scenario("healthy_collectives_in_any_order.c", 3, HEALTHY),
    Scenario("healthy_long_lock.c", 3, HEALTHY),
    Scenario("healthy_slow_child.c", 2, HEALTHY, SPAWNING_STACKS, env=OVER_LOOPBACK),
    Scenario("healthy_persistent_collective.c", 2, HEALTHY, ["mpich", "ompi5"]),
    Scenario("healthy_handled_error.c", 2, HEALTHY),
    Scenario("healthy_ring.c", 16, HEALTHY, variant="on_two_cores", launch=crowded),
)
class NoFalseAlarms(ScenarioTest):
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
