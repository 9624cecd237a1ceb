"""The frequent calls stay within a budget of instructions. Unlike a time, the count is the same in every run."""

import platform
import re

from harness import JobTest, main
from stacks import BUILD, STACKS

# Of libranktape.so, for the work of that name in budgeted.c. Each is about 5% above the count.
BUDGETS = {
    "blocking": 550,
    "nonblocking": 1245,
    "persistent": 950,
    "put_and_flush": 640,
    "allreduce": 330,
    "test": 115,
    "iprobe": 102,
    "test_long_array": 495,
}


class Budget(JobTest):
    def test_the_frequent_calls(self) -> None:
        compiler = next(BUILD.glob("CMakeFiles/*/CMakeCXXCompiler.cmake")).read_text()
        is_gcc_12 = re.search(r'COMPILER_ID "GNU"', compiler) and re.search(r'COMPILER_VERSION "12\.', compiler)
        if not is_gcc_12 or platform.machine() != "x86_64" or "BUILD_TYPE:STRING=Debug" in (BUILD / "CMakeCache.txt").read_text():
            self.skip("the budgets are for an optimized build with GCC 12 on x86-64")
        stack = STACKS["ompi4"]
        job = self.record(stack.launch(1, BUILD / "tests/e2e/stepper/counter", stack.compile("budgeted.c")))
        counts = {name: int(count) for name, count in map(str.split, job.stdout.splitlines())}
        self.assertEqual(counts.keys(), BUDGETS.keys(), job)
        # A count far below its budget means that the call was not recorded, or that the budget can be lowered.
        self.assertEqual({name: count for name, count in counts.items() if not 0.8 <= count / BUDGETS[name] <= 1}, {})


if __name__ == "__main__":
    main()
