"""Waits on windows: locks, epochs and flushes."""

from scenarios import Scenario, both, failure, likely
from stacks import UCX_STACKS

EMULATED_ACCESS = {"UCX_TLS": "posix,self"}  # reading a peer's heap then needs that peer to make progress

SCENARIOS = [
    Scenario("lock_never_released.c", 3,
             failure("hang", "lock-held", {1}, victims={0, 2}, also_at=["barrier"], mentions=["exclusive"])),
    Scenario("lock_shared_blocks_exclusive.c", 4,
             failure("hang", "lock-held", {3}, victims={0, 1, 2}, also_at=["barrier"], mentions=["shared"])),
    Scenario("lock_opposite_orders.c", 4,
             failure("hang", "lock-held", {2, 3}, victims={0, 1}, mentions=["exclusive"])),
    # MPI may block rank 1 in any of its three calls.
    Scenario("epoch_never_posted.c", 3,
             failure("hang", "deadlock", {1, 2}, victims={0}, where=["cause", "stuck", "put", "complete"], also_at=["cause"],
                     mentions=["MPI_Win_(start|complete|post)"])),
    Scenario("epoch_never_completed.c", 4,
             failure("hang", "deadlock", {0, 3}, victims={1, 2}, **both("cause", "stuck"), mentions=["MPI_Win_wait"])),
    Scenario("flush_target_asleep.c", 3,
             likely("flush-stalled", {1}, blame="unknown", victims={0, 2}, also_at=["stuck"], mentions=["MPI_Win_flush", "sleep"]),
             UCX_STACKS, env=EMULATED_ACCESS),
    Scenario("flush_worker_starved.c", 3,
             likely("flush-stalled", {1}, blame="library", victims={0, 2}, also_at=["stuck"],
                    mentions=["MPI_Win_flush", "worker", "progress"]),
             ["ompi4-ucx", "ompi5-ucx"], env=EMULATED_ACCESS,
             flags=["-rdynamic", "-Wl,--no-as-needed", "-lucp", "-ldl"]),
]
