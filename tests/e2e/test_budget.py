"""The frequent calls stay within a budget of instructions. Unlike a time, the count does not depend on the machine."""

import platform
import re
import signal
from collections import defaultdict
from collections.abc import Callable

from harness import LIBRARY, Job, JobTest, main
from stacks import BUILD, STACKS, Stack
from test_robustness import watcher_of

# Of libranktape.so, for the work of that name in budgeted.c. Each is about 5% above the count.
ON_OWN_MEMORY = {
    "blocking": 283,
    "nonblocking": 777,
    "new_tag": 1266,
    "send_receive": 375,
    "persistent": 960,
    "put_and_flush": 220,
    "allreduce": 175,  # by another call path than the first to that site
    "test": 65,
    "iprobe": 60,
    "test_long_array": 498,
}
ON_UCX = {"blocking": 395, "nonblocking": 884, "put_and_flush": 345, "test": 114}
# Over TCP the provider's system calls are watched too. Only a fast machine gets into a burst, and then needs a third fewer.
ON_LIBFABRIC = {"blocking": 910, "test": 101}
IN_A_TENTH_THREAD = {"blocking": 297, "nonblocking": 822}


class Budget(JobTest):
    def assert_within(self, budgets: dict[str, int], stack_name: str, *arguments: str, least: float = 0.8) -> None:
        compiler = next(BUILD.glob("CMakeFiles/*/CMakeCXXCompiler.cmake")).read_text()
        is_gcc_12 = re.search(r'COMPILER_ID "GNU"', compiler) and re.search(r'COMPILER_VERSION "12\.', compiler)
        if not is_gcc_12 or platform.machine() != "x86_64" or "BUILD_TYPE:STRING=Debug" in (BUILD / "CMakeCache.txt").read_text():
            self.skip("the budgets are for an optimized build with GCC 12 on x86-64")
        tries, open_gate = defaultdict(list), self.make_gate()
        # Addresses are random, and in about one run of a thousand two descriptors compete for a slot at every depth of the stack.
        for _ in range(3):
            job = self.count(STACKS[stack_name], open_gate, *arguments)
            for name, count in re.findall(r"(?m)^(\w+) (\d+)$", job.stdout):
                tries[name].append(int(count))
            counts = {name: min(tries[name], default=0) for name in budgets}
            if all(count <= budgets[name] for name, count in counts.items()):
                break
        # A count far below its budget means that the call was not recorded, or that the budget can be lowered.
        self.assertEqual({name: count for name, count in counts.items() if not least <= count / budgets[name] <= 1}, {}, job)

    def count(self, stack: Stack, open_gate: Callable[[], object], *arguments: str) -> Job:
        recorded = ["/usr/bin/env", f"LD_PRELOAD={LIBRARY}", "RANKTAPE_DIR=recording", stack.compile("budgeted.c"), *arguments]
        job = self.start(stack.launch(1, BUILD / "tests/e2e/stepper/counter", *recorded), limit_s=180)
        job.await_stdout("at the gate")
        # Each look of the watcher ends a burst, and stepping takes long.
        job.signal(signal.SIGSTOP, watcher_of(job))
        open_gate()
        return job.finish()

    def test_on_open_mpis_own_shared_memory(self) -> None:
        self.assert_within(ON_OWN_MEMORY, "ompi4")

    def test_on_ucx(self) -> None:
        self.assert_within(ON_UCX, "ompi4-ucx")

    def test_on_libfabric(self) -> None:
        self.assert_within(ON_LIBFABRIC, "ompi4-ofi", least=0.6)

    def test_in_a_tenth_thread(self) -> None:
        self.assert_within(IN_A_TENTH_THREAD, "ompi4", "threads")


if __name__ == "__main__":
    main()
