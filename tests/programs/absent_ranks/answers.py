"""A rank that stays outside MPI, or is stopped, while others wait for it."""

from scenarios import Scenario, likely

ASLEEP = r"asleep|sleeping|not using the processor|no processor"
BUSY = r"computing|(?<!not )using the processor|\d+ ?% of a (processor|core)"

SCENARIOS = [
    Scenario("outside_on_pipe.c", 3, likely("rank-outside", {0}, victims={1, 2}, mentions=["read", ASLEEP])),
    Scenario("outside_asleep.c", 4, likely("rank-outside", {3}, victims={0, 1, 2}, mentions=["sleep", ASLEEP])),
    Scenario("outside_computing.c", 3,
             likely("rank-outside", {2}, victims={0, 1}, mentions=["relax", BUSY], never_mentions=[ASLEEP])),
    Scenario("outside_with_idle_bystander.c", 4,
             likely("rank-outside", {3}, victims={1, 2}, spared={0}, mentions=["pause"])),
    Scenario("stopped_inside_collective.c", 4, likely("rank-stopped", {2}, blame="environment", victims={0, 1, 3},
                                                      mentions=["stopped"])),
    Scenario("stopped_in_receive.c", 3,
             likely("rank-stopped", {1}, blame="environment", victims={0, 2}, mentions=["stopped"])),
]
