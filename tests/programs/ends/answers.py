"""A rank that is killed, leaves early, crashes or gets an error."""

from collections.abc import Sequence
from pathlib import Path

from scenarios import Scenario, failure
from stacks import Stack, Word


def with_small_stack(stack: Stack, program: Path) -> Sequence[Word]:
    return ["prlimit", f"--stack={8 << 20}", *stack.launch(3, program)]


SCENARIOS = [
    Scenario("killed_after_growing.c", 3, failure("crash", "rank-killed", {1}, culprit_confidence=None, blame=None, where=[],
                                                  mentions=["SIGKILL", "MiB"])),
    Scenario("killed_while_waiting.c", 4, failure("crash", "rank-killed", {3}, culprit_confidence=None, blame="environment",
                                                  mentions=["SIGKILL"])),
    Scenario("exited_early.c", 4, failure("error", "rank-exited", {2}, mentions=[r"status\W+7", "MPI_Finalize"]),
             variant="by_exit", arguments=["exit", 7]),
    Scenario("exited_early.c", 3, failure("error", "rank-exited", {2}, where=["at-once"], mentions=[r"status\W+9"]),
             variant="at_once", arguments=["_exit", 9]),
    Scenario("exited_early.c", 3,
             failure("error", "rank-exited", {2}, where=[], mentions=["MPI_Finalize"], may_exit_with_zero=True),
             variant="with_success", arguments=["return", 0]),
    # The fault is at the array itself only if the compiler probes the stack.
    Scenario("crash_stack_overflow.c", 3,
             failure("crash", "stack-overflow", {1}, where=["cause", "touch"], mentions=["stack"]),
             launch=with_small_stack),
    Scenario("crash_heap_abort.c", 3,
             failure("crash", "signal", {0}, where=["free"], mentions=["SIGABRT"]), ["ompi4"]),
    Scenario("crash_handler_enters_barrier.c", 3, failure("crash", "signal", {1}, mentions=["SIGSEGV"])),
    Scenario("crash_lost_way.c", 2, failure("crash", "signal", {1}, mentions=["SIGSEGV in main", "jumped.*table"]),
             variant="into_data"),
    Scenario("crash_lost_way.c", 2, failure("crash", "signal", {1}, where=["return"], mentions=["return address"]),
             ["ompi4"], variant="by_overrun", arguments=["overrun"], flags=["-O1", "-fno-inline", "-fno-stack-protector"]),
    Scenario("crash_handler_aborts.c", 3, failure("crash", "signal", {2}, mentions=["SIGSEGV"])),

    Scenario("error_abort.c", 4, failure("error", "library-error", {3}, mentions=["MPI_Abort", r"\b42\b"])),
    Scenario("error_invalid_rank.c", 3,
             failure("error", "library-error", {2}, mentions=["MPI_Send", "MPI_ERR_RANK|invalid rank"])),
    Scenario("error_truncated.c", 3,
             failure("error", "library-error", {2}, culprit_confidence="likely", also={1}, mentions=["MPI_Recv", "truncate"])),
    Scenario("error_out_of_time.c", 2, failure("error", "library-error", {1}, where=["early"], mentions=["not called MPI_Init"]),
             variant="early"),
    Scenario("error_out_of_time.c", 2,
             failure("error", "library-error", {1}, where=["late"], mentions=["already called MPI_Finalize"]),
             variant="late", arguments=["late"]),
    Scenario("error_communicator_leak.c", 1, failure("error", "library-error", {0}, mentions=[r"not freed at least \d+"]),
             ["mpich", "ompi4"]),
    Scenario("error_returned_then_abort.c", 3,
             failure("error", "library-error", {1}, also_at=["abort"],
                     mentions=["MPI_Send", "MPI_ERR_TAG|invalid tag"])),
]
