"""Libraries that are gone, clash or disagree, limits that are reached, and settings that cannot work."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from harness import main, on_stacks
from scenarios import HEALTHY, SCENARIOS, Answer, Scenario, ScenarioTest, failure, scenario_tests
from stacks import UCX_STACKS, Stack, Word, compile_plain

UCP = ["-lucp", "-lucs"]
UCT = ["-Wl,--no-as-needed", "-lucp", "-luct", "-lucs"]
TCP = {"OMPI_MCA_btl": "tcp,self", "OMPI_MCA_btl_tcp_if_include": "lo"}


def with_odd_rank(*assignments: str) -> Callable[[Stack, Path], Sequence[Word]]:
    """Gives rank 2 of three more variables."""
    return lambda stack, program: [*stack.launch(2, program), ":", "-n", 1, "env", *assignments, program]


class Libraries(ScenarioTest):
    def check(self, stack: Stack, way: str, answer: Answer, *flags: str) -> None:
        source = SCENARIOS / "library_plugin.c"
        first = shutil.copy(compile_plain(source, "-shared", "-fPIC", "-DFIRST", *flags, name="libfirst.so"), self.work)
        second = compile_plain(source, "-shared", "-fPIC", *flags, name="libsecond.so")
        scenario = Scenario("library_host.c", 2, answer, arguments=[way, first, second], flags=["-rdynamic"])
        self.assert_answer(scenario, self.start_scenario(scenario, stack).finish())

    @on_stacks()
    def test_data_of_an_unloaded_library(self, stack: Stack) -> None:
        self.check(stack, "unloaded-data", failure("crash", "unloaded-library", {1}, where=["data"], confidence="proven", mentions=["counter of libfirst.so"]))

    @on_stacks()
    def test_code_of_an_unloaded_stripped_library(self, stack: Stack) -> None:
        self.check(stack, "unloaded-code", failure("crash", "unloaded-library", {1}, where=["code"], mentions=["called settings of libfirst.so"]), "-O2", "-s")

    @on_stacks()
    def test_a_constructor_follows_a_pointer_into_an_unloaded_library(self, stack: Stack) -> None:
        answer = failure("crash", "unloaded-library", {1}, where=["library_plugin.c:constructor"], mentions=["counter of libfirst.so"])
        self.check(stack, "unloaded-list", answer, "-DJOINS")

    @on_stacks()
    def test_a_variable_bound_to_a_function(self, stack: Stack) -> None:
        self.check(stack, "configure", failure("crash", "symbol-clash", {1}, where=["library_plugin.c:write"], confidence="proven",
                                               mentions=["settings", "libfirst.so", "libsecond.so"]))

    @on_stacks()
    def test_a_function_bound_to_its_namesake(self, stack: Stack) -> None:
        self.check(stack, "scale_by_default", failure("crash", "symbol-clash", {1}, where=["library_plugin.c:call"], confidence="likely", mentions=["both define scale"]))

    @on_stacks()
    def test_a_library_that_was_overwritten(self, stack: Stack) -> None:
        self.check(stack, "overwritten", failure("crash", "signal", {1}, where=["overwritten"],
                                                 mentions=["SIGBUS", "libfirst.so", r"is on /\S* \(\w+\)", "overwritten since"]))


@scenario_tests(
    Scenario("uct_client.c", 2, HEALTHY, variant="that_agrees", flags=UCT),
    Scenario("uct_client.c", 3, failure("crash", "abi-mismatch", {2}, mentions=["56 bytes", "gives it 52", r"libuct\.so", r"UCX 1\.\d+"]),
             variant="larger", arguments=[4], flags=UCT),
    Scenario("uct_client.c", 2, failure("crash", "abi-mismatch", {1}, mentions=["48 bytes", "gives it 52"]), variant="smaller_optimized", arguments=[-4], flags=[*UCT, "-O2"]),
)
class Interfaces(ScenarioTest):
    pass


@scenario_tests(
    Scenario("limit_reached.c", 3, failure("error", "resource-limit", {2}, mentions=["200 file descriptors", "socket"]),
             ["ompi4", "ompi5"], variant="sockets", arguments=["sockets"], flags=UCP, env=TCP),
    Scenario("limit_reached.c", 3, failure("crash", "resource-limit", {2}, where=["own"], confidence="likely", mentions=["200 file descriptors"]),
             variant="files", arguments=["files"], flags=UCP),
    Scenario("limit_reached.c", 3, failure("crash", "resource-limit", {2}, where=[], mentions=["System V segments", "shmget"]),
             variant="segments", arguments=["segments"], flags=UCP, env={"UCX_TLS": "sysv,self"}),
    Scenario("limit_reached.c", 3, failure("crash", "resource-limit", {2}, where=[], mentions=["memory mappings"]),
             variant="mappings", arguments=["mappings"], flags=UCP),
)
class Limits(ScenarioTest):
    pass


@scenario_tests(
    Scenario("settings_any.c", 2, failure("error", "configuration", set(), also={0, 1}, where=["start"], mentions=["UCX_TLS=dc", "tcp/lo"]),
             UCX_STACKS, variant="with_no_such_transport", env={"UCX_TLS": "dc"}),
    Scenario("settings_any.c", 2, failure("error", "configuration", set(), also={0, 1}, where=["start"], mentions=["OMPI_MCA_btl=portals9"]),
             ["ompi4", "ompi5"], variant="with_no_such_component", env={"OMPI_MCA_btl": "portals9"}),
    Scenario("settings_any.c", 2, failure("error", "configuration", set(), also={0, 1}, where=["start", "cause"], mentions=["OMPI_MCA_btl=self"]),
             ["ompi4", "ompi5"], variant="with_only_self", env={"OMPI_MCA_btl": "self"}),
    Scenario("ucp_connect.c", 3, failure("error", "configuration", {2}, mentions=["UCX_TLS=tcp", "UNREACHABLE"]),
             ["ompi4", "ompi5"], variant="with_nothing_in_common", flags=UCP, env={"UCX_TLS": "posix,self"}, launch=with_odd_rank("UCX_TLS=tcp")),
    Scenario("settings_any.c", 3, failure("hang error", "configuration", {2}, mentions=["allreduce_algorithm"]),
             ["ompi4", "ompi5"], variant="with_another_algorithm",
             launch=with_odd_rank("OMPI_MCA_coll_tuned_use_dynamic_rules=1", "OMPI_MCA_coll_tuned_allreduce_algorithm=1")),
    Scenario("settings_any.c", 3, HEALTHY, variant="that_differ_harmlessly", launch=with_odd_rank("UCX_RNDV_THRESH=65536")),
)
class Settings(ScenarioTest):
    pass


if __name__ == "__main__":
    main()
