"""A rank that stays outside MPI, is stopped, dies, leaves or gets an error, and jobs that start wrongly."""

from collections.abc import Sequence
from pathlib import Path

from harness import main
from scenarios import HEALTHY, Scenario, ScenarioTest, failure, likely, scenario_tests
from stacks import STACKS, Stack, Word

ASLEEP = r"asleep|sleeping|not using the processor|no processor"
BUSY = r"computing|(?<!not )using the processor|\d+ ?% of a (processor|core)"


def with_small_stack(stack: Stack, program: Path) -> Sequence[Word]:
    return ["prlimit", f"--stack={8 << 20}", *stack.launch(3, program)]


def with_other_launcher(stack: Stack, program: Path) -> Sequence[Word]:
    return STACKS["ompi4" if stack.mpi == "mpich" else "mpich"].launch(2, program)


@scenario_tests(
    Scenario("outside_on_pipe.c", 3, likely("rank-outside", {0}, victims={1, 2}, mentions=["read", ASLEEP])),
    Scenario("outside_asleep.c", 4, likely("rank-outside", {3}, victims={0, 1, 2}, mentions=["sleep", ASLEEP])),
    Scenario("outside_computing.c", 3,
             likely("rank-outside", {2}, victims={0, 1}, mentions=["relax", BUSY], never_mentions=[ASLEEP])),
    Scenario("outside_with_idle_bystander.c", 4,
             likely("rank-outside", {3}, victims={1, 2}, spared={0}, mentions=["pause"])),
    Scenario("stopped_inside_collective.c", 4, likely("rank-stopped", {2}, victims={0, 1, 3}, mentions=["stopped"])),
    Scenario("stopped_in_receive.c", 3,
             likely("rank-stopped", {1}, victims={0, 2}, where=["cause", "stuck"], mentions=["stopped"])),
)
class AbsentRanks(ScenarioTest):
    pass


@scenario_tests(
    Scenario("killed_after_growing.c", 3, failure("crash", "rank-killed", {1}, where=[], mentions=["SIGKILL", "MiB"])),
    Scenario("killed_while_waiting.c", 4, failure("crash", "rank-killed", {3}, where=[], mentions=["SIGKILL"])),
    Scenario("exited_early.c", 4, failure("error", "rank-exited", {2}, mentions=[r"status\W+7", "MPI_Finalize"]),
             variant="by_exit", arguments=["exit", 7]),
    Scenario("exited_early.c", 3, failure("error", "rank-exited", {2}, where=["at-once"], mentions=[r"status\W+9"]),
             variant="at_once", arguments=["_exit", 9]),
    Scenario("exited_early.c", 3,
             failure("error", "rank-exited", {2}, where=[], mentions=["MPI_Finalize"], may_exit_with_zero=True),
             variant="with_success", arguments=["return", 0]),
    Scenario("crash_stack_overflow.c", 3,
             failure("crash", "stack-overflow", {1}, where=["cause", "touch"], mentions=["stack"]),
             launch=with_small_stack),
    Scenario("crash_heap_abort.c", 3,
             failure("crash hang", "signal", {0}, where=["cause", "free"], mentions=["SIGABRT"]), ["ompi4"]),
    Scenario("crash_handler_enters_barrier.c", 3, failure("crash", "signal", {1}, mentions=["SIGSEGV"])),
    Scenario("crash_lost_way.c", 2, failure("crash", "signal", {1}, mentions=["SIGSEGV in main", "jumped.*table"]),
             variant="into_data"),
    Scenario("crash_lost_way.c", 2, failure("crash", "signal", {1}, where=["return"], mentions=["return address"]),
             ["ompi4"], variant="by_overrun", arguments=["overrun"], flags=["-O1", "-fno-inline", "-fno-stack-protector"]),
    Scenario("crash_handler_aborts.c", 3, failure("crash", "signal", {2}, mentions=["SIGSEGV"])),
)
class Endings(ScenarioTest):
    pass


@scenario_tests(
    Scenario("error_abort.c", 4, failure("error", "library-error", {3}, mentions=["MPI_Abort", r"\b42\b"])),
    Scenario("error_invalid_rank.c", 3,
             failure("error", "library-error", {2}, mentions=["MPI_Send", "MPI_ERR_RANK|invalid rank"])),
    Scenario("error_truncated.c", 3,
             failure("error", "library-error", {2}, also={1}, mentions=["MPI_Recv", "truncate"])),
    Scenario("error_out_of_time.c", 2, failure("error", "library-error", {1}, where=["early"], mentions=["not called MPI_Init"]),
             variant="early"),
    Scenario("error_out_of_time.c", 2,
             failure("error", "library-error", {1}, where=["late"], mentions=["already called MPI_Finalize"]),
             variant="late", arguments=["late"]),
    Scenario("error_communicator_leak.c", 1, failure("error", "library-error", {0}, mentions=[r"not freed at least \d+"]),
             ["mpich", "ompi4"]),
    Scenario("error_returned_then_abort.c", 3,
             failure("error", "library-error", {1}, where=["cause", "abort"],
                     mentions=["MPI_Send", "MPI_ERR_TAG|invalid tag"])),
    *(
        Scenario("launcher_pair.c", 2,
                 failure("error crash", "wrong-launcher", {0, 1}, where=[], mentions=["MPICH|Hydra", "Open MPI"]),
                 [stack], variant=f"built_for_{stack}", launch=with_other_launcher)
        for stack in ("mpich", "ompi4")
    ),
)
class Errors(ScenarioTest):
    pass


class TimeLimits(ScenarioTest):
    def test_the_limit_of_hydra_blames_no_rank(self) -> None:
        scenario = Scenario("healthy_all_compute.c", 3, HEALTHY, flags=["-DLONG_WAIT_S=50"], env={"MPIEXEC_TIMEOUT": "2"})
        job = self.start_scenario(scenario, STACKS["mpich"]).finish()
        self.assertEqual((job.report()["outcome"], job.report()["findings"]), ("interrupted", []), job)


if __name__ == "__main__":
    main()
