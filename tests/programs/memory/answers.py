"""Segments, windows and buffers that are gone, too small or never were."""

from collections.abc import Sequence
from pathlib import Path

from scenarios import HEALTHY, Scenario, failure, warning
from stacks import UCX_STACKS, Stack, Word

POSIX = {"UCX_TLS": "posix,self"}
OPEN_MPI_ON_UCX = ["ompi4-ucx", "ompi5-ucx"]
CUT = ["SIGBUS", r"endpoint 0 -> \d \(posix/memory\)", "truncated"]


def with_small_shm(stack: Stack, program: Path) -> Sequence[Word]:
    """The /dev/shm that shrinks is the isolated host's own."""
    launch = [stack.tool("mpirun"), "-n", 2, program, 200] if stack.mpi == "mpich" else stack.launch(2, program, 200)
    return ["sh", "-c", 'mount -o remount,size=96m /dev/shm && exec "$@"', "sh", *launch]


SCENARIOS = [
    Scenario("segment_of_program_cut.c", 3, failure("crash", "segment-gone", {2}, mentions=["/dev/shm/table", "truncated"])),
    Scenario("segment_cut.c", 2, failure("crash", "segment-gone", {1}, mentions=CUT), UCX_STACKS, env=POSIX),
    Scenario("segment_cut.c", 5, failure("crash", "segment-gone", {4}, mentions=CUT), UCX_STACKS, env=POSIX,
             variant="optimized", flags=["-O2"]),
    Scenario("segment_cut.c", 3, failure("crash", "segment-gone", {2}, where=[], mentions=CUT), UCX_STACKS, env=POSIX,
             variant="stripped", flags=["-O2", "-s"]),
    Scenario("segment_shared_window.c", 2, failure("crash", "segment-gone", {1}, culprit_confidence=None, where=["free"],
                                                   mentions=["detached"]),
             ["ompi4", "ompi5"], variant="after_free", arguments=[8, "freed"]),
    Scenario("segment_shared_window.c", 2, failure("crash error", "shm-exhausted", set(), blame="environment", also={0, 1},
                                                   mentions=["/dev/shm", "96 MiB"]),
             ["ompi4", "ompi5"], variant="refused", launch=with_small_shm),
    Scenario("segment_shared_window.c", 2, failure("crash", "shm-exhausted", {1}, blame="environment", where=["fill"],
                                                   also_at=["cause"], mentions=["/dev/shm", "96 MiB"]),
             ["mpich"], variant="granted", launch=with_small_shm),

    Scenario("window_put.c", 3, HEALTHY, variant="to_the_last_byte", arguments=[12]),
    Scenario("window_put.c", 3, HEALTHY, variant="spread_to_the_last_byte", arguments=[3, "spread"]),
    Scenario("window_put.c", 3, warning("out-of-bounds", {2}, mentions=["byte 52", "only 64 bytes"]),
             [*OPEN_MPI_ON_UCX, "mpich"], variant="unnoticed", arguments=[13]),
    Scenario("window_put.c", 3, warning("out-of-bounds", {2}, mentions=["52 bytes", "byte 16"]),
             [*OPEN_MPI_ON_UCX, "mpich"], variant="by_its_datatype", arguments=[4, "spread"]),
    *(Scenario("window_put_in_burst.c", 2, warning("out-of-bounds", {1}, mentions=["only 64 bytes"]), OPEN_MPI_ON_UCX,
               variant=variant, arguments=arguments) for variant, arguments in (("further", [1, 16]), ("longer", [4, 13]))),
    Scenario("window_put.c", 3, failure("error", "out-of-bounds", {2}, mentions=["MPI_ERR_RMA_RANGE"]),
             ["ompi4", "ompi5"], variant="refused", arguments=[100]),
    Scenario("window_put.c", 3, failure("crash", "out-of-bounds", {2}, victims={1}, mentions=["Rank 1 crashed"]),
             UCX_STACKS, variant="kills_the_target", arguments=[1 << 30], env=POSIX),
    Scenario("window_detached.c", 2, HEALTHY, variant="not"),
    Scenario("window_detached.c", 2, warning("stale-mkey", {1}, mentions=["withdrawn"]), ["mpich"], arguments=["detach"]),

    Scenario("buffer_freed.c", 3, failure("crash error", "buffer-released", {2}, culprit_confidence=None,
                                          mentions=["MPI_Isend", "48 MiB"]), variant="send"),
    Scenario("buffer_freed.c", 3, failure("crash error", "buffer-released", {2}, culprit_confidence=None, where=["receive"],
                                          mentions=["MPI_Irecv"]),
             variant="receive", arguments=["receive"]),
    Scenario("buffer_of_window_freed.c", 2, failure("crash error", "buffer-released", {1}, mentions=["window"]), UCX_STACKS, env=POSIX),
    Scenario("buffer_on_dead_stack.c", 2, warning("buffer-released", {1}, mentions=["on the stack"])),
]
