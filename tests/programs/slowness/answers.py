"""Jobs that end well, but lose much of their time. Their answers need a quiet machine, so only the full suite runs them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scenarios import HEALTHY, Answer, Scenario, warning
from stacks import TESTS, Stack, Word

UNSILENCED = {"RANKTAPE_IGNORE": ""}


def steps(variant: str, ranks: int, arguments: Sequence[Word], answer: Answer, **settings: Any) -> Scenario:
    return Scenario("slow_steps.c", ranks, answer, variant=variant, arguments=arguments, env=UNSILENCED, **settings)


def on_one_processor(stack: Stack, program: Path) -> Sequence[Word]:
    return stack.launch(2, "--bind-to", "none", "taskset", "-c", 0, program, "compute", -1)


def over_tcp(stack: Stack, program: Path) -> Sequence[Word]:
    return stack.launch(2, "--mca", "btl", "tcp,self", "--mca", "btl_tcp_if_include", "lo", program, "busy", -1)


def with_delayed_link(stack: Stack, program: Path) -> Sequence[Word]:
    hosts = ["-H", "node0,node1,node2,node3", "--bind-to", "none", "--mca", "btl_tcp_if_include", "eth0", "--mca", "mpi_yield_when_idle", 1]
    return [TESTS / "lab/with-hosts", 4, TESTS / "lab/with-delay", 3, *stack.launch(4, *hosts, program, "busy", -1)]


SCENARIOS = [
    steps("late", 4, ["reduce", 2], warning("slow-rank", {2}, blame="unknown", where=["reduce"], mentions=["Rank 2 sleeps", "from the start"])),
    steps("late_in_ring", 4, ["ring", 1], warning("slow-rank", {1}, blame="unknown", where=["ring"], victims={0, 2, 3})),
    steps("level", 4, ["reduce", -1], HEALTHY),
    Scenario("slow_worker.c", 2, HEALTHY, env=UNSILENCED),
    steps("on_one_processor", 2, [], warning("shared-processor", {0, 1}, blame="environment", where=(), mentions=["bound to processor 0"]),
          stacks=["ompi4"], launch=on_one_processor),
    steps("over_tcp", 2, [], warning("slow-transport", {0, 1}, blame="environment", where=(), mentions=["OMPI_MCA_btl=tcp,self"]),
          stacks=["ompi4"], launch=over_tcp),
    steps("delayed_link", 4, [], warning("slow-link", {1, 2}, blame="environment", where=(), mentions=["between node1 and node2"]),
          stacks=["ompi4"], launch=with_delayed_link),
]
