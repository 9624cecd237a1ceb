"""A job does under ranktape what it does without."""

import shutil
import signal
from pathlib import Path
from subprocess import PIPE
from typing import Any

from harness import Job, JobTest, main, on_stacks, own_lines
from stacks import UCX_STACKS, Stack, Word, compile_plain

SHARED = ("-shared", "-fPIC")


class Undisturbed(JobTest):
    def assert_prints(self, command: list[Word], stdout: str, **settings: Any) -> Job:
        """The job is recorded, is healthy, and prints this."""
        job = self.record(command, **settings)
        self.assertEqual(job.stdout, stdout, job)
        self.assert_healthy(job)
        return job


class Streams(Undisturbed):
    @on_stacks()
    def test_output_is_the_same(self, stack: Stack) -> None:
        command = stack.launch(3, stack.compile("hello.c"))
        bare = self.execute(command)
        job = self.assert_prints(command, bare.stdout)
        self.assertEqual(bare.stdout, "sum 3\n")
        self.assertLessEqual(len(own_lines(job)), 1, job)
        self.assertEqual([line for line in job.stderr.splitlines() if line not in own_lines(job)],
                         bare.stderr.splitlines())

    @on_stacks()
    def test_exit_status_is_the_same(self, stack: Stack) -> None:
        command = stack.launch(2, stack.compile("hello.c"), 3)
        self.assertEqual((self.record(command).status, self.execute(command).status), (3, 3))

    @on_stacks()
    def test_stdin_from_a_pipe(self, stack: Stack) -> None:
        job = self.start_recorded(stack.launch(2, stack.compile("echo.c")), stdin=PIPE)
        job.send("a line\n")
        job.await_stdout("^read a line$")
        job.await_stderr("^ranktape: healthy")
        self.assert_healthy(job.finish())

    @on_stacks()
    def test_stdin_from_a_terminal(self, stack: Stack) -> None:
        terminal, type_keys = self.make_terminal()
        type_keys(b"a line\n")
        self.assert_prints(stack.launch(2, stack.compile("echo.c")), "read a line\n", stdin=terminal)


class Signals(Undisturbed):
    def test_signals_are_passed_on(self) -> None:
        job = self.start_recorded([compile_plain("name_signals.c")])
        job.await_stdout("ready")
        numbers = [signal.SIGUSR1, signal.SIGUSR2, signal.SIGHUP, signal.SIGQUIT, signal.SIGINT, signal.SIGTERM]
        for number in numbers:
            job.signal(number)
            job.await_stdout(f"^signal {number:d}$")
        self.assertEqual(job.finish().stdout.splitlines()[1:], [f"signal {number:d}" for number in numbers])
        self.assertEqual(job.status, 0, job)

    def test_ctrl_c_arrives_once(self) -> None:
        # A second one makes mpirun give up without cleaning up.
        terminal, type_keys = self.make_terminal()
        job = self.start_recorded([compile_plain("name_signals.c")], stdin=terminal)
        job.await_stdout("ready")
        type_keys(b"\x03")
        job.await_stdout(f"^signal {signal.SIGINT:d}$")
        job.signal(signal.SIGTERM)
        self.assertEqual(job.finish().stdout, f"ready\nsignal {signal.SIGINT:d}\nsignal {signal.SIGTERM:d}\n")

    @on_stacks()
    def test_sigusr1_reaches_the_ranks(self, stack: Stack) -> None:
        job = self.start_recorded(stack.launch(2, stack.compile("checkpoint.c")))
        job.await_stdout("ready", 2)
        job.signal(signal.SIGUSR1)
        self.assertEqual(job.finish().stdout.count("checkpoint\n"), 2, job)
        self.assert_healthy(job)

    @on_stacks()
    def test_a_program_handles_its_own_sigsegv(self, stack: Stack) -> None:
        self.assert_prints(stack.launch(2, stack.compile("guard_page.c")), "200 faults, own handler\n" * 2)


class Libraries(Undisturbed):
    def test_a_wrapper_behind_the_recorder_finds_the_next_definition(self) -> None:
        wrapper = compile_plain("next_definition.c", *SHARED, name="libwrapper.so")
        job = self.record([compile_plain("next_definition.c", "-DPROGRAM", wrapper)])
        self.assertEqual((job.status, job.stdout), (0, "found libc's\n"), job)

    @on_stacks()
    def test_the_users_preload(self, stack: Stack) -> None:
        self.assert_prints(stack.launch(2, stack.compile("load_plugin.c"), "-"), "answer 42\n" * 2,
                           env={"LD_PRELOAD": compile_plain("plugin.c", *SHARED)})

    @on_stacks()
    def test_a_preload_given_to_the_launcher(self, stack: Stack) -> None:
        preload = stack.export("LD_PRELOAD", compile_plain("plugin.c", *SHARED))
        self.assert_prints(stack.launch(2, *preload, stack.compile("load_plugin.c"), "-"), "answer 42\n" * 2)

    @on_stacks()
    def test_a_variable_given_to_the_launcher(self, stack: Stack) -> None:
        command = stack.launch(2, *stack.export("COLOUR", "sea green"), stack.compile("print_variable.c"), "COLOUR")
        self.assert_prints(command, "sea green\n" * 2)

    def check_tool(self, command: list[Word]) -> None:
        job = self.assert_prints(command, "sum 0\ntool counted 1\n")
        reductions = [event["event"] for event in job.timeline() if event.get("call") == "MPI_Allreduce"]
        self.assertEqual(reductions, ["call.begin", "call.end"])

    @on_stacks()
    def test_a_preloaded_pmpi_tool(self, stack: Stack) -> None:
        preload = stack.export("LD_PRELOAD", stack.compile("pmpi_tool.c", *SHARED))
        self.check_tool(stack.launch(1, *preload, stack.compile("hello.c")))

    @on_stacks()
    def test_a_linked_pmpi_tool(self, stack: Stack) -> None:
        self.check_tool(stack.launch(1, stack.compile("hello.c", stack.compile("pmpi_tool.c", "-c"))))

    @on_stacks()
    def test_errno_is_what_the_library_left(self, stack: Stack) -> None:
        tool = compile_plain("errno_tool.c", *SHARED, name="liberrno.so")
        self.assert_prints(stack.launch(1, stack.compile("errno_kept.c", "-Wl,--no-as-needed", tool)), "1 " * 7)

    @on_stacks()
    def test_plugins_relative_to_origin(self, stack: Stack) -> None:
        plugins = self.work / "app" / "plugins"
        plugins.mkdir(parents=True)
        shutil.copy(compile_plain("plugin.c", *SHARED), plugins / "libanswer.so")
        program = Path(shutil.copy(stack.compile("load_plugin.c", "-Wl,-rpath,$ORIGIN/plugins"), plugins.parent))
        self.assert_prints(stack.launch(1, program, "libanswer.so", "$ORIGIN/plugins/libanswer.so"), "answer 42\n" * 2)

    @on_stacks()
    def test_cancelled_and_exiting_threads_run_destructors(self, stack: Stack) -> None:
        self.assert_prints(stack.launch(2, stack.compile("load_plugin.c"), compile_plain("cancel.cpp", *SHARED)),
                           "answer 2\n" * 2)

    @on_stacks(*UCX_STACKS)
    def test_ucx_hears_of_unmaps(self, stack: Stack) -> None:
        self.assert_prints(stack.launch(2, stack.compile("unmap_events.c"), "ucx"), "munmap heard, free heard\n" * 2)

    @on_stacks("ompi4-ucx", "ompi5-ucx")  # its own shared memory needs no hooks
    def test_open_mpi_hears_of_unmaps(self, stack: Stack) -> None:
        self.assert_prints(stack.launch(2, stack.compile("unmap_events.c"), "opal"), "munmap heard, free heard\n" * 2)


class Processes(Undisturbed):
    CHILDREN = "no child yet\nfork: exit 3\ncrash: signal 11\nexec: exit 4\nfrom a shell\nsystem: exit 5\n"

    @on_stacks()
    def test_fork_exec_and_system(self, stack: Stack) -> None:
        job = self.assert_prints(stack.launch(2, stack.compile("children.c")), self.CHILDREN)
        self.assertEqual([rank["rank"] for rank in job.report()["ranks"]], [0, 1])

    @on_stacks()
    def test_a_rank_execs_another_program(self, stack: Stack) -> None:
        command = stack.launch(1, stack.compile("children.c"), "echo", "replaced")
        self.assert_prints(command, self.CHILDREN + "replaced\n")

    @on_stacks()
    def test_a_bare_name_is_found_in_the_working_directory(self, stack: Stack) -> None:
        shutil.copy(stack.compile("hello.c"), self.work / "local-program")
        command = stack.launch(2, "local-program")
        bare, job = self.execute(command), self.record(command)
        self.assertEqual((job.status, job.stdout), (bare.status, bare.stdout), job)

    @on_stacks()
    def test_shells_and_launchers_leave_no_tape(self, stack: Stack) -> None:
        open_gate = self.make_gate()
        in_shell = ["sh", "-c", 'date >/dev/null; "$@"; exit', "sh"]
        job = self.start_recorded([*in_shell, *stack.launch(2, *in_shell, stack.compile("straggler.c"))])
        job.await_stdout("at the gate")
        job.await_calls("MPI_Barrier", 0)
        self.assertEqual(len(list(job.path("/dev/shm").glob("ranktape-*/*.tape"))), 2)
        open_gate()
        self.assert_healthy(job.finish())
        self.assertEqual([rank["rank"] for rank in job.report()["ranks"]], [0, 1])


if __name__ == "__main__":
    main()
