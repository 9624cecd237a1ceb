"""Crash capture. In crash.c, rank 1 crashes while rank 0 waits for it."""

import re

from harness import Job, JobTest, main, on_stacks
from stacks import OPEN_MPI_STACKS, Stack, Word, compile_plain

WILD_ADDRESS = "0x1234560"


def text_of_finding(job: Job) -> str:
    finding = job.first_error()
    return " ".join([finding["summary"], *finding["evidence"]])


class Crashes(JobTest):
    def crash(self, stack: Stack, *arguments: Word, kind: str = "signal") -> Job:
        # The handlers of Open MPI and UCX allocate, so after a crash in malloc they never return.
        job = self.record(stack.launch(2, stack.compile("crash.c"), *arguments), "--on-hang", "kill")
        self.assert_diagnosed(job, "crash", kind, [1])
        self.assertNotIn(job.status, (0, 125), job)
        self.assertRegex(job.stderr, rf"ranktape: CRASH +{kind}")
        self.assert_nothing_left(job)
        return job

    def check_signal(self, stack: Stack, marker: str, signal: str) -> None:
        for thread in ("main", "thread"):
            with self.subTest(thread=thread):
                job = self.crash(stack, marker, thread)
                self.assertIn(signal, text_of_finding(job))
                self.assert_points_at(job.first_error(), "crash.c", marker)
                for address in re.findall(r"^address (\S+)", job.stdout, re.MULTILINE):
                    self.assertIn(address, text_of_finding(job))

    @on_stacks()
    def test_sigsegv(self, stack: Stack) -> None:
        self.check_signal(stack, "segv", "SIGSEGV")

    @on_stacks()
    def test_sigbus(self, stack: Stack) -> None:
        self.check_signal(stack, "bus", "SIGBUS")

    @on_stacks()
    def test_sigabrt(self, stack: Stack) -> None:
        self.check_signal(stack, "abrt", "SIGABRT")

    @on_stacks()
    def test_sigfpe(self, stack: Stack) -> None:
        self.check_signal(stack, "fpe", "SIGFPE")

    @on_stacks()
    def test_sigill(self, stack: Stack) -> None:
        self.check_signal(stack, "ill", "SIGILL")

    @on_stacks()
    def test_stack_overflow(self, stack: Stack) -> None:
        for thread in ("main", "thread"):
            with self.subTest(thread=thread):
                job = self.crash(stack, "overflow", thread, kind="stack-overflow")
                self.assertEqual(job.first_error()["where"][0]["function"], "recurse")

    @on_stacks()
    def test_crash_in_malloc(self, stack: Stack) -> None:
        job = self.crash(stack, "malloc")
        self.assert_points_at(job.first_error(), "crash.c", "malloc")
        self.assertTrue(any("malloc" in frame["function"] for frame in job.stack_of(1)))

    @on_stacks()
    def test_call_through_a_wild_pointer(self, stack: Stack) -> None:
        job = self.crash(stack, "pointer")
        self.assert_points_at(job.first_error(), "crash.c", "pointer")
        self.assertIn(WILD_ADDRESS, text_of_finding(job))

    @on_stacks()
    def test_call_through_null(self, stack: Stack) -> None:
        job = self.crash(stack, "null")
        self.assert_points_at(job.first_error(), "crash.c", "null")
        self.assertIn("main", [frame["function"] for frame in job.stack_of(1)])

    @on_stacks()
    def test_constructor_of_a_plugin(self, stack: Stack) -> None:
        job = self.crash(stack, "constructor", compile_plain("crashing_constructor.c", "-shared", "-fPIC"))
        self.assert_has_place(job.first_error()["where"][:1], "crashing_constructor.c", "constructor")
        self.assert_has_place(job.stack_of(1), "crash.c", "constructor")

    @on_stacks()
    def test_constructor_before_main(self, stack: Stack) -> None:
        library = compile_plain("crashing_constructor.c", "-shared", "-fPIC")
        job = self.record(stack.launch(1, stack.compile("hello.c", "-Wl,--no-as-needed", library)))
        finding = self.assert_diagnosed(job, "crash", "signal", [0])
        self.assert_points_at(finding, "crashing_constructor.c", "constructor")

    @on_stacks()
    def test_the_programs_handler_runs_and_the_first_address_is_kept(self, stack: Stack) -> None:
        job = self.crash(stack, "segv", "handler")
        self.assertEqual(job.stdout.count(f"handler saw {WILD_ADDRESS}\n"), 1, job)
        self.assertIn(WILD_ADDRESS, text_of_finding(job))
        self.assert_points_at(job.first_error(), "crash.c", "segv")

    @on_stacks("ompi4", "mpich")  # UCX replaces the handler if it is loaded later
    def test_a_handler_from_before_mpi_init_runs(self, stack: Stack) -> None:
        self.assertIn(f"handler saw {WILD_ADDRESS}\n", self.crash(stack, "segv", "early-handler").stdout)

    @on_stacks()
    def test_the_runtimes_handler_runs_and_the_first_address_is_kept(self, stack: Stack) -> None:
        job = self.crash(stack, "segv")
        self.assertRegex(job.stderr, "Process received signal|Caught signal 11")
        self.assertIn(WILD_ADDRESS, text_of_finding(job))

    @on_stacks(*OPEN_MPI_STACKS)  # Hydra's status depends on the order in which the ranks die
    def test_the_exit_status_is_the_launchers(self, stack: Stack) -> None:
        bare = self.execute(stack.launch(2, stack.compile("crash.c"), "segv"))
        self.assertEqual(self.crash(stack, "segv").status, bare.status)


if __name__ == "__main__":
    main()
