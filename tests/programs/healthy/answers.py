"""Correct programs that look hung for a while. None may be called a proven hang, or be ended."""

import os
from collections.abc import Sequence
from pathlib import Path

from scenarios import HEALTHY, OVER_LOOPBACK, SPAWNING_STACKS, SUSPECTED_BUT_HEALTHY, Scenario
from stacks import Stack, Word


def crowded(stack: Stack, program: Path) -> Sequence[Word]:
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    return stack.launch(16, "taskset", "-c", cores, program)


SCENARIOS = [
    Scenario("healthy_own_sigsegv.c", 2, HEALTHY),
    Scenario("healthy_slow_fault_handler.c", 2, HEALTHY),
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
]
