"""Libraries that are gone, clash or were overwritten."""

from collections.abc import Sequence
from pathlib import Path

from scenarios import Answer, Scenario, failure
from stacks import Stack, Word, compile_plain


def with_plugins(way: str, answer: Answer, *flags: str) -> Scenario:
    """The host gets two builds of one plugin. The first is a copy, because the host may overwrite it."""

    def launch(stack: Stack, program: Path) -> Sequence[Word]:
        first = compile_plain("library_plugin.c", "-shared", "-fPIC", "-DFIRST", *flags, name="libfirst.so")
        second = compile_plain("library_plugin.c", "-shared", "-fPIC", *flags, name="libsecond.so")
        script = 'cp "$1" . && second=$2 && shift 2 && exec "$@" "$PWD/libfirst.so" "$second"'
        return ["sh", "-c", script, "sh", first, second, *stack.launch(2, program, way)]

    return Scenario("library_host.c", 2, answer, variant=way.replace("-", "_"), flags=["-rdynamic"], launch=launch)


SCENARIOS = [
    with_plugins("unloaded-data",
                 failure("crash", "unloaded-library", {1}, where=["data"], confidence="proven", mentions=["counter of libfirst.so"])),
    with_plugins("unloaded-code",
                 failure("crash", "unloaded-library", {1}, where=["code"], mentions=["called settings of libfirst.so"]), "-O2", "-s"),
    # A constructor follows a pointer into the unloaded library.
    with_plugins("unloaded-list",
                 failure("crash", "unloaded-library", {1}, where=["library_plugin.c:constructor"], mentions=["counter of libfirst.so"]),
                 "-DJOINS"),
    # A variable is bound to a function of the other library.
    with_plugins("configure",
                 failure("crash", "symbol-clash", {1}, blame=None, where=["library_plugin.c:write"], confidence="proven",
                         mentions=["settings", "libfirst.so", "libsecond.so"])),
    # A function is bound to its namesake in the other library.
    with_plugins("scale_by_default",
                 failure("crash", "symbol-clash", {1}, culprit_confidence=None, blame=None, where=["library_plugin.c:fault"],
                         also_at=["library_plugin.c:call"],
                         confidence="likely", mentions=["both define scale"])),
    with_plugins("overwritten",
                 failure("crash", "signal", {1}, blame=None, where=["overwritten"],
                         mentions=["SIGBUS", "libfirst.so", r"is on /\S* \(\w+\)", "overwritten since"])),
]
