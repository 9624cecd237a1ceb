"""Programs that call libfabric themselves, and MPI on top of it."""

from scenarios import HEALTHY, Answer, Scenario, failure, likely, warning
from stacks import STACKS

ORIGIN, TARGET = 0, 1


def pair(provider: str, fault: str, answer: Answer, is_new: bool = False) -> Scenario:
    """With `is_new` it runs on the libfabric that comes with MPICH 5, and otherwise on Debian's."""
    stack = "mpich5" if is_new else "ompi4"
    return Scenario("fabric_faults.c", 2, answer, [stack], variant=f"{fault}_{provider.split('_')[-1]}{'_2' * is_new}".replace("-", "_"),
                    flags=["-Wl,--as-needed", "-lfabric"], launch=lambda _, program: [program, provider, fault])


def without_provider(stack: str) -> Scenario:
    return Scenario("fabric_start.c", 2, failure("error", "configuration", {0}, also={1}, blame="environment",
                                                 mentions=["no provider", "FI_PROVIDER=cxi"]), [stack], variant=stack.replace("-", "_"),
                    launch=lambda _, program: STACKS[stack].launch(1, "env", "FI_PROVIDER=cxi", program))


STALE = failure("error", "stale-mkey", {TARGET}, where=["close"], mentions=["rkey 0x51.*had deregistered", "FI_ECANCELED"])
OVERRUN = failure("error", "out-of-bounds", {ORIGIN}, where=["read"], mentions=["1 byte past the end"])
SHORT = failure("error", "completion-error", {TARGET}, where=["receive"], mentions=["16 bytes.*too short", "FI_ETRUNC"],
                may_exit_with_zero=True)
ASLEEP = likely("flush-stalled", {TARGET}, victims={ORIGIN}, where=[], mentions=["stopped progressing the libfabric domain", "fi_read"])
REFUSED = failure("hang error", "unreachable", {ORIGIN}, blame="environment", where=["send", "poll"], mentions=["127.0.0.1:9 was refused"])

FULL_ONLY = [
    *(pair(provider, "none", HEALTHY) for provider in ("tcp", "net", "sockets", "shm")),
    *(pair(provider, "none", HEALTHY, is_new=True) for provider in ("tcp", "tcp;ofi_rxm", "sockets", "shm")),
    pair("tcp", "stale-key", STALE, is_new=True),
    pair("tcp", "overrun", OVERRUN),
    pair("tcp", "short", SHORT),
    pair("tcp", "asleep", ASLEEP, is_new=True),
    pair("tcp", "refused", REFUSED, is_new=True),
    pair("shm", "overrun", warning("out-of-bounds", {ORIGIN}, where=["read"], mentions=["1 byte past the end"])),
    without_provider("ompi4-ofi"),
]

SCENARIOS = [
    pair("tcp", "stale-key", STALE),
    pair("shm", "stale-key", warning("stale-mkey", {TARGET}, where=["close"])),
    pair("tcp", "overrun", OVERRUN, is_new=True),
    pair("tcp", "no-right", failure("error", "completion-error", {TARGET}, where=["register"], mentions=["REMOTE_READ", "libfabric reported"])),
    pair("shm", "short", SHORT),
    pair("shm", "cut", failure("crash", "segment-gone", {TARGET}, where=["cut"], mentions=[r"endpoint 0 -> 1 \(shm"])),
    pair("tcp", "asleep-counted", ASLEEP),
    pair("tcp", "never-reads", likely("flush-stalled", {ORIGIN}, where=["retry"], mentions=["FI_EAGAIN", "reads no completion queue"])),
    pair("tcp", "stopped", likely("rank-stopped", {TARGET}, blame="environment", where=["stop"], mentions=["fi_trecv.*tag 0x9"]), is_new=True),
    pair("tcp", "refused", REFUSED),
    without_provider("mpich5-ofi"),
]
