"""The recorder leaves no trace in what a rank shares with it: the loader, signals, stacks and system calls."""

import signal
import subprocess
from collections.abc import Sequence

from harness import RANKTAPE, Environment, Job, JobTest, main, on_stacks, own_lines
from stacks import STACKS, Stack, Word, build, compile_plain, line_of

SHARED = ("-shared", "-fPIC")


class Transparent(JobTest):
    def assert_prints(self, command: list[Word], stdout: str, env: Environment | None = None) -> Job:
        """The job prints this without ranktape. With it, it prints the same, and is recorded as healthy."""
        bare = self.execute(command, env=env)
        self.assertEqual((bare.status, bare.stdout), (0, stdout), bare)
        job = self.record(command, env=env)
        self.assertEqual(job.stdout, stdout, job)
        self.assertEqual([line for line in job.stderr.splitlines() if line not in own_lines(job)],
                         bare.stderr.splitlines())
        self.assert_healthy(job)
        return job


class Loader(Transparent):
    @on_stacks()
    def test_a_pending_dlerror_is_kept(self, stack: Stack) -> None:
        self.assert_prints(stack.launch(1, stack.compile("pending_dlerror.c")), "/no/such/library.so\n")

    def test_a_program_without_mpi_finds_none(self) -> None:
        job = self.record([compile_plain("weak_mpi.c", "-fPIE", "-pie")])
        self.assertEqual((job.status, job.stdout), (0, "weak 0, dlsym 0, error 1\n"), job)

    def test_nor_does_its_plugin(self) -> None:
        plugin = compile_plain("solvers.c", *SHARED, "-DOPTIONAL")
        job = self.record([compile_plain("plugin_host.c", "-DUNLOADS"), plugin, plugin])
        self.assertEqual((job.status, job.stdout), (0, "0\n0\n"), job)

    def test_a_function_named_like_one_of_verbs(self) -> None:
        library = compile_plain("solvers.c", *SHARED, "-DNAMESAKE")
        for command in ([compile_plain("plugin_host.c"), library], [compile_plain("plugin_host.c", "-DLINKED", library)]):
            job = self.record(command)
            self.assertEqual((job.status, job.stdout), (0, "321\n"), job)

    @on_stacks("mpich")
    def test_a_stand_in_for_mpi_beside_the_real_one(self, stack: Stack) -> None:
        plugins = [compile_plain("solvers.c", *SHARED, "-DSTAND_IN"), stack.compile("solvers.c", *SHARED)]
        self.assert_prints(stack.launch(1, compile_plain("plugin_host.c"), *plugins, plugins[0]), "-1\n1\n-1\n")

    @on_stacks()
    def test_variables_named_like_functions_of_libc(self, stack: Stack) -> None:
        plugin = stack.compile("solvers.c", *SHARED, "-DOWN_NAMES", "-fno-builtin")
        self.assert_prints(stack.launch(1, stack.compile("plugin_host.c", "-DLINKED", str(plugin))), "3\n")

    @on_stacks()
    def test_dladdr_finds_mpi_and_quick_exit_may_finalize(self, stack: Stack) -> None:
        self.assert_prints(stack.launch(2, stack.compile("finds_its_mpi.c")), "found\n")

    @on_stacks()
    def test_a_subreaper_whose_plugin_finalizes_in_its_destructor(self, stack: Stack) -> None:
        plugin = stack.compile("late_solver.c", "-shared", "-fPIC")
        self.assert_prints(stack.launch(1, compile_plain("subreaper_host.c"), plugin), "subreaper 1, no child\n")


class Arguments(Transparent):
    @on_stacks("ompi4")
    def test_the_recorder_raises_no_error_for_a_null_group(self, stack: Stack) -> None:
        self.assert_prints(stack.launch(1, stack.compile("null_group.c")), "none\n")


class Signals(Transparent):
    def check(self, stack: Stack, part: str, stdout: str) -> None:
        # Lazy binding would use much of the stack that the program leaves untouched.
        program = stack.compile("handlers.c", "-Wno-deprecated-declarations", "-Wl,-z,now")
        self.assert_prints(stack.launch(1, program, part), stdout)

    @on_stacks()
    def test_siginterrupt_and_the_variants_of_signal(self, stack: Stack) -> None:
        self.check(stack, "flags", "flags as set\n")

    @on_stacks()
    def test_handlers_run_on_the_stack_that_they_would_have(self, stack: Stack) -> None:
        self.check(stack, "stacks", "stacks as asked\n")

    @on_stacks()
    def test_a_handler_that_was_left_by_a_jump_is_no_crash(self, stack: Stack) -> None:
        self.check(stack, "jump", "recovered\n")

    @on_stacks()
    def test_nor_is_one_that_was_left_for_another_context(self, stack: Stack) -> None:
        self.check(stack, "switch", "recovered\n")

    @on_stacks()
    def test_threads_fit_under_a_limit_of_address_space(self, stack: Stack) -> None:
        self.assert_prints(stack.launch(1, stack.compile("threads_under_limit.c")), "200 small threads, 20 large\n")


class SystemCalls(JobTest):
    def check_reads(self, stack: Stack, wrapper: list[Word], *arguments: Word) -> None:
        job = self.start([*wrapper, RANKTAPE, "run", "-o", "recording", "--stack-signal", "USR2", "--",
                          *stack.launch(2, stack.compile("large_reads.c"), *arguments)])
        job.await_stdout("^reading$")
        job.await_calls("MPI_Barrier", 0)
        job.signal(signal.SIGUSR2)
        job.await_stderr(rf"large_reads\.c:{line_of('large_reads.c', 'barrier')}\b")
        (self.work / "enough").touch()
        self.assertEqual(job.finish().stdout, "reading\n0 short\n", job)

    @on_stacks()
    def test_taking_stacks_cuts_no_read_short(self, stack: Stack) -> None:
        self.check_reads(stack, [])

    @on_stacks()
    def test_nor_with_all_signals_blocked(self, stack: Stack) -> None:
        self.check_reads(stack, [], "blocked")

    @on_stacks()
    def test_nor_without_ptrace(self, stack: Stack) -> None:
        self.check_reads(stack, [compile_plain("without_ptrace.c")])


class Sanitizers(Transparent):
    # Open MPI leaks, and takes locks in ways that ThreadSanitizer objects to.
    QUIET = {"ASAN_OPTIONS": "detect_leaks=0", "TSAN_OPTIONS": "report_bugs=0:atexit_sleep_ms=0"}

    def command(self, compiler: str, sanitizer: str, *arguments: Word, flags: Sequence[str] = ()) -> list[Word]:
        stack = STACKS["ompi4"]
        mpi_flags = subprocess.check_output([stack.tool("mpicc"), "--showme"], text=True).split()[1:]
        program = build(compiler, "sanitized.c", (f"-fsanitize={sanitizer}", "-gdwarf-4", *flags, *mpi_flags), None)
        # Older sanitizers cannot start with as much address randomization as newer kernels have.
        return stack.launch(1, "setarch", "-R", program, *arguments)

    def test_thread_sanitizer_of_clang(self) -> None:
        self.assert_prints(self.command("clang-14", "thread"), "signalled\n", self.QUIET)

    def test_thread_sanitizer_of_clang_with_the_recorder_disabled(self) -> None:
        job = self.record(self.command("clang-14", "thread"), env={**self.QUIET, "RANKTAPE_DISABLE": 1})
        self.assertEqual((job.status, job.stdout), (0, "signalled\n"), job)

    def test_thread_sanitizer_of_gcc(self) -> None:
        self.assert_prints(self.command("gcc", "thread"), "signalled\n", self.QUIET)

    def test_address_sanitizer_of_clang(self) -> None:
        self.assert_prints(self.command("clang-14", "address"), "signalled\n", self.QUIET)

    def test_address_sanitizer_of_gcc(self) -> None:
        self.assert_prints(self.command("gcc", "address"), "signalled\n", self.QUIET)

    def test_address_sanitizer_of_gcc_with_the_programs_own_defaults(self) -> None:
        self.assert_prints(self.command("gcc", "address", flags=["-DOWN_DEFAULTS"]), "signalled\n")

    def test_a_crash_is_reported_by_both(self) -> None:
        job = self.record(self.command("gcc", "address", "crash"), env=self.QUIET)
        self.assertIn("AddressSanitizer: SEGV", job.stderr)
        self.assert_points_at(self.assert_diagnosed(job, "crash", "signal", [0]), "sanitized.c", "crash")


if __name__ == "__main__":
    main()
