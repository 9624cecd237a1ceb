"""Stacks of all ranks: when they are taken, with and without ptrace, and how they are shown."""

import re
import signal
from typing import Any

from harness import RANKTAPE, Job, JobTest, main, on_stacks
from stacks import BUILD, Stack, Word, compile_plain, line_of

GROUP = re.compile(r"^ *ranks? +([\d,-]+)\b", re.MULTILINE)


class WithPtrace(JobTest):
    def wrapper(self) -> list[Word]:
        return []

    def start_job(self, command: list[Word], *options: Word, **settings: Any) -> Job:
        return self.start([*self.wrapper(), RANKTAPE, "run", "-o", "recording", *options, "--", *command], **settings)

    def start_straggler(self, stack: Stack, *options: Word, **settings: Any) -> Job:
        """Returns once rank 1 is at the gate and ranks 0 and 2 are in the barrier."""
        self.open_gate = self.make_gate()
        job = self.start_job(stack.launch(3, stack.compile("straggler.c")), *options, **settings)
        job.await_stdout("at the gate")
        job.await_calls("MPI_Barrier", 0, 2)
        return job

    def assert_straggler_stacks(self, job: Job) -> None:
        self.assert_has_place(job.stack_of(1), "straggler.c", "gate")
        for rank in (0, 2):
            # The tape knows the call site, but only a real stack has its caller.
            self.assert_has_place(job.stack_of(rank), "straggler.c", "barrier")
            self.assert_has_place(job.stack_of(rank), "straggler.c", "synchronize")

    def check_interrupted(self, job: Job) -> None:
        self.assertEqual(job.finish().report()["outcome"], "interrupted", job)
        self.assertNotIn("done", job.stdout)
        self.assert_straggler_stacks(job)
        self.assertIn(f"straggler.c:{line_of('straggler.c', 'gate')}", job.stderr)
        self.assert_nothing_left(job)

    @on_stacks()
    def test_at_a_hang(self, stack: Stack) -> None:
        self.make_gate()
        job = self.start_job(stack.launch(3, stack.compile("straggler.c")), "--hang-after", "2s", "--on-hang", "kill")
        self.assert_diagnosed(job.finish(), "hang", "rank-outside", [1])
        self.assert_straggler_stacks(job)

    @on_stacks(repeats=3)
    def test_at_a_peers_crash(self, stack: Stack) -> None:
        open_gate = self.make_gate()
        job = self.start_job(stack.launch(2, stack.compile("crash.c"), "segv"))
        job.await_stdout("at the gate")
        job.await_calls("MPI_Recv", 0)
        open_gate()
        self.assert_diagnosed(job.finish(), "crash", "signal", [1])
        self.assert_has_place(job.stack_of(0), "crash.c", "recv")
        self.assertRegex(job.stack_of(0)[-1]["function"], "_start")

    @on_stacks()
    def test_on_the_stack_signal(self, stack: Stack) -> None:
        job = self.start_straggler(stack, "--stack-signal", "USR2")
        job.signal(signal.SIGUSR2)  # it would end the ranks, if it were passed on
        for marker in ("gate", "barrier"):
            job.await_stderr(rf"straggler\.c:{line_of('straggler.c', marker)}\b")
        self.open_gate()
        self.assert_healthy(job.finish())
        self.assertIn("done", job.stdout)

    @on_stacks()
    def test_on_ctrl_c(self, stack: Stack) -> None:
        terminal, type_keys = self.make_terminal()
        job = self.start_straggler(stack, stdin=terminal)
        type_keys(b"\x03")
        self.check_interrupted(job)

    @on_stacks()
    def test_on_sigterm(self, stack: Stack) -> None:
        job = self.start_straggler(stack)
        job.signal(signal.SIGTERM)
        self.check_interrupted(job)


class WithoutPtrace(WithPtrace):
    def wrapper(self) -> list[Word]:
        return [compile_plain("without_ptrace.c")]


class Unwinding(JobTest):
    @on_stacks()
    def test_a_stack_is_whole_at_every_instruction(self, stack: Stack) -> None:
        program = stack.compile("stepped.c", "-Wl,--no-ld-generated-unwind-info")  # as lld links
        # Lazy binding has a few instructions, run once for each function, at which a stack does end early.
        job = self.record(stack.launch(1, *stack.export("LD_BIND_NOW", 1), BUILD / "tests/e2e/stepper/stepper", program))
        self.assertEqual(job.status, 0, job)
        self.assertRegex(job.stdout, r"\Atried \d{4,} places\n\Z")


class Groups(JobTest):
    @on_stacks("ompi4", "ompi4-ucx", "ompi5", "ompi5-ucx")  # Debian's MPICH has no names for its internals
    def test_alike_ranks_merge_behind_the_odd_one_with_internals_folded(self, stack: Stack) -> None:
        self.make_gate()
        job = self.record(stack.launch(4, stack.compile("straggler.c")), "--hang-after", "2s", "--on-hang", "kill")
        folded = job.text_report()
        self.assertEqual(GROUP.findall(folded), ["1", "0,2,3"], folded)
        self.assertEqual(GROUP.findall(job.stderr), ["1", "0,2,3"], job)
        self.assertIn("MPI_Barrier", folded)
        self.assertNotIn("ompi_coll_", folded)
        self.assertIn("ompi_coll_", job.text_report("--internals"))


if __name__ == "__main__":
    main()
