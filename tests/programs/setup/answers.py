"""Limits that are reached, settings that cannot work, and the wrong launcher."""

from collections.abc import Sequence
from pathlib import Path

from scenarios import HEALTHY, Scenario, failure, with_odd_rank
from stacks import STACKS, UCX_STACKS, Stack, Word

UCP = ["-lucp", "-lucs"]
TCP = {"OMPI_MCA_btl": "tcp,self", "OMPI_MCA_btl_tcp_if_include": "lo"}


def with_other_launcher(stack: Stack, program: Path) -> Sequence[Word]:
    # Two singletons of Open MPI race to make one session directory, and the loser may fail.
    apart = ["sh", "-c", 'TMPDIR=$(mktemp -d) exec "$0"']
    return STACKS["ompi4" if stack.mpi == "mpich" else "mpich"].launch(2, *apart, program)


SCENARIOS = [
    Scenario("limit_reached.c", 3, failure("error", "resource-limit", {2}, culprit_confidence=None, blame=None,
                                           mentions=["200 file descriptors", "socket"]),
             ["ompi4", "ompi5"], variant="sockets", arguments=["sockets"], flags=UCP, env=TCP),
    Scenario("limit_reached.c", 3, failure("crash", "resource-limit", {2}, culprit_confidence=None, blame=None,
                                           where=["own"], confidence="likely", mentions=["200 file descriptors"]),
             variant="files", arguments=["files"], flags=UCP),
    Scenario("limit_reached.c", 3, failure("crash", "resource-limit", {2}, culprit_confidence=None, blame=None, where=[],
                                           mentions=["System V segments", "shmget"]),
             variant="segments", arguments=["segments"], flags=UCP, env={"UCX_TLS": "sysv,self"}),
    Scenario("limit_reached.c", 3, failure("crash", "resource-limit", {2}, culprit_confidence=None, blame=None, where=[],
                                           mentions=["memory mappings"]),
             variant="mappings", arguments=["mappings"], flags=UCP),

    Scenario("settings_any.c", 2, failure("error", "configuration", set(), culprit_confidence=None, blame="environment",
                                          also={0, 1}, where=["start"], mentions=["UCX_TLS=dc", "tcp/lo"]),
             UCX_STACKS, variant="with_no_such_transport", env={"UCX_TLS": "dc"}),
    Scenario("settings_any.c", 2, failure("error", "configuration", set(), culprit_confidence=None, blame="environment",
                                          also={0, 1}, where=["start"], mentions=["OMPI_MCA_btl=portals9"]),
             ["ompi4", "ompi5"], variant="with_no_such_component", env={"OMPI_MCA_btl": "portals9"}),
    Scenario("settings_any.c", 2, failure("error", "configuration", set(), culprit_confidence=None, blame="environment",
                                          also={0, 1}, where=["start"], mentions=["OMPI_MCA_btl=self"]),
             ["ompi4", "ompi5"], variant="with_only_self", env={"OMPI_MCA_btl": "self"}),
    Scenario("settings_any.c", 3, failure("hang error", "configuration", {2}, culprit_confidence="likely",
                                          blame="environment", mentions=["allreduce_algorithm"]),
             ["ompi4", "ompi5"], variant="with_another_algorithm",
             launch=with_odd_rank("OMPI_MCA_coll_tuned_use_dynamic_rules=1", "OMPI_MCA_coll_tuned_allreduce_algorithm=1")),
    Scenario("settings_any.c", 3, HEALTHY, variant="that_differ_harmlessly", launch=with_odd_rank("UCX_RNDV_THRESH=65536")),

    *(
        Scenario("launcher_pair.c", 2,
                 failure("error crash", "wrong-launcher", {0, 1}, blame="environment", where=[],
                         mentions=["MPICH|Hydra", "Open MPI"]),
                 [stack], variant=f"built_for_{stack}", launch=with_other_launcher)
        for stack in ("mpich", "ompi4")
    ),
]
