"""`ranktape top` in a real terminal, on real jobs."""

import os
import re
import shlex
import signal
from pathlib import Path

from harness import RANKTAPE, Job, JobTest, descendants, main, on_stacks, output_of, ranktape, report
from stacks import MPI_ENVIRONMENT, STACKS, TESTS, Stack, Word, line_of
from tmux import Tmux, Window

FLUSH = TESTS.parent / "examples" / "stalled_flush.c"
SAMPLE = TESTS / "samples" / "format-1"
COLOUR = r"\x1b\[(\d+;)*3[1-6](;\d+)*m"
OWN_MEMORY = STACKS["ompi4"]


class TopTest(JobTest):
    def start_flush(self, stack: Stack = STACKS["ompi4-ucx"]) -> Job:
        """Rank 0 flushes towards rank 1, which sleeps. Nothing asks for stacks within --hang-after."""
        job = self.start_recorded(stack.launch(4, stack.compile(FLUSH)), "--hang-after", "1h", env={"UCX_TLS": "posix,self"}, limit_s=120)
        job.await_true((job.recording / "job.json").exists, "the recording")
        return job

    def top(self, *arguments: Word, size: tuple[int, int] = (80, 24), env: str = "") -> Window:
        return Tmux(self).open(f"{env} {shlex.join(map(str, [RANKTAPE, 'top', *arguments]))}", *size)


class HungJob(TopTest):
    def check_way_to_the_cause(self, stack: Stack, size: tuple[int, int]) -> None:
        job = self.start_flush(stack)
        window = self.top(job.recording, size=size)
        screen = window.await_text(r"SUSPECT +flush-stalled .* rank 1$", r"^! 1 +\S+ +outside ", r"^  0 +\S+ +waiting +MPI_Win_flush \(stalled_flush\.c:\d+\) +[\d.]+s +1 +0( +\d+%)?$",
                                   "3 waiting .* 1 outside", "LIVE")
        self.assertRegex(screen.splitlines()[size[1] - 1], r"Enter open .* \? help +q quit")

        window.press("j", "Enter")
        window.await_text("Rank 0 ", "waits for rank 1", "Press s", r"flush of endpoint 0 -> 1 \(posix/memory\)", r"^   endpoint 0 -> \d")
        window.press("G")
        window.await_text(r"MPI_Win_flush \S+ \[has not returned", "flush.begin peer=1")
        window.press("g", "]", "]", "]")
        window.await_text(r"Segments \(\d+\)", r"ucx_shm_posix_\w+ of rank \d")
        self.assertEqual([path.name for path in job.recording.glob("requests/*.save")], [], "watching took stacks")

        window.press("w", "s")
        window.await_text("Rank 1 .*AT FAULT", r"^   sleep\n   wait_for_input stalled_flush\.c:\d+\n   main ")
        window.press("i")
        window.await_text(r"\[libc\.so\.6\]")
        window.press("q")
        window.await_text("status 0")

    @on_stacks("ompi4-ucx", "ompi5-ucx")
    def test_in_a_small_window(self, stack: Stack) -> None:
        self.check_way_to_the_cause(stack, (80, 24))

    @on_stacks("ompi4-ucx", "ompi5-ucx")
    def test_in_a_large_window(self, stack: Stack) -> None:
        self.check_way_to_the_cause(stack, (200, 50))

    def test_the_table(self) -> None:
        window = self.top(self.start_flush().recording)
        window.await_text(r"^! 1 .*\n  0 .*\n  2 .*\n  3 ")
        window.press("o")
        window.await_text("RANK▼", r"^  0 .*\n! 1 .*\n  2 .*\n  3 ")
        window.press("O", "a")
        window.await_text("RANK▲", r"^  2,3 .*\n! 1 .*\n  0 ")
        window.press("f", "WIN_FL", "Enter")
        window.await_text('1 row for', r"^  0 ", without=r"^! 1 ")
        window.press("Escape")
        window.await_text(r"^! 1 ")
        window.press("/", "nothing")
        window.await_text("No rank matches")
        window.press(*["BSpace"] * 7, "3", "Enter", "Enter")
        window.await_text("Rank 3 ")
        window.press("Right")
        window.await_text("Rank 0 ")

    def test_the_tree_the_lanes_and_the_help(self) -> None:
        window = self.top(self.start_flush().recording)
        window.await_text("flush-stalled")
        window.press("3", "s")
        window.await_text(r"^! +1 +1 .*▾ main", "wait_for_input", r"^ +2 +2,3 .*main", "MPI_Barrier")
        window.press("Space")
        window.await_text(r"^! +1 +1 .*▸ main", without="wait_for_input")
        window.press("l")
        window.await_text("wait_for_input")

        window.press("4", "j")
        close = window.await_text(r"^ 0 .*Win_flush >+$", r"^!1 .*·+$", r"Rank 0 at [\d.]+ s: MPI_Win_flush")
        window.press("0")
        whole = window.await_text(r"^ +0(\.0*)? s ", r"^ 0 .*Win_flush >{20}")
        self.assertNotEqual(close.splitlines()[3], whole.splitlines()[3])
        window.press("e")
        window.await_text(re.escape(close.splitlines()[3]))
        window.press(",", ",", "+")
        window.await_text(r"Rank 0 at [\d.]+ s: MPI_(Get|Barrier)")

        window.press("?")
        window.await_text("Everywhere", "save a snapshot")
        window.press("Escape")
        window.await_text("no return")

    def test_pause_snapshot_and_the_end_of_the_job(self) -> None:
        job = self.start_flush()
        window = self.top(job.recording)
        window.await_text("flush-stalled")
        window.press("p", "S")
        name = re.findall(r"Saved (\S+)", window.await_text("PAUSED", "Saved "))[0]
        job.signal(signal.SIGTERM)
        job.finish()
        self.assertIn("SUSPECT", window.text())
        window.press("p")
        window.await_text("ENDED", "INTERRUPTED")
        saved = report(self.work / name)
        self.assertEqual((saved["outcome"], saved["ranks"][0]["call"], saved["notes"]), ("running", "MPI_Win_flush", []))
        self.assertIn("flush.begin", output_of("timeline", self.work / name))

    def test_without_a_terminal(self) -> None:
        job = self.record(OWN_MEMORY.launch(3, OWN_MEMORY.compile("mismatch_operation.c"), 1), "--on-hang", "kill")
        text = output_of("top", job.recording)
        self.assertRegex(text, rf"(?s)HANG +collective-mismatch.*\n! 1 .*MPI_Barrier \(mismatch_operation\.c:{line_of('mismatch_operation.c', 'cause')}\)")
        self.assertNotIn("\x1b", text)


class Terminals(TopTest):
    def test_resizing(self) -> None:
        window = self.top(SAMPLE, size=(200, 50))
        window.await_text("unregistered-address", "Next:")
        for view in "12345?":
            window.resize(30, 8)
            window.await_text("too small")
            window.press(view)
            window.resize(40, 12)
            window.await_text(r"\A(.*\n){11}.*q quit")
            window.resize(80, 24)
            window.await_text(r"\A.{74}ENDED\n(.*\n){22}.*q quit")

    def test_colour_and_unicode_only_where_wanted(self) -> None:
        tmux = Tmux(self)
        for env, has_colour, is_ascii in [("", True, False), ("NO_COLOR=1", False, False), ("LC_ALL=C", True, True)]:
            window = tmux.open(f"{env} {shlex.join([str(RANKTAPE), 'top', str(SAMPLE)])}")
            window.await_text("CRASH")
            screens = window.text("-e")
            window.press("4")
            window.await_text("overwritten", without="Reading")
            screens += window.text("-e")
            self.assertEqual((bool(re.search(COLOUR, screens)), screens.isascii()), (has_colour, is_ascii), screens)

    def test_it_is_restored_however_top_ends(self) -> None:
        tmux = Tmux(self)
        for ending in ["q", "C-c", signal.SIGTERM, signal.SIGHUP, signal.SIGSEGV]:
            window = tmux.open(f'ulimit -c 0; before=$(stty -g); {shlex.join([str(RANKTAPE), "top", str(SAMPLE)])}; [ "$(stty -g)" = "$before" ]')
            window.await_text("q quit")
            if isinstance(ending, str):
                window.press(ending)
            else:
                os.kill(self.top_process(), ending)
            window.await_text("status 0", without="q quit")
            self.assertEqual([window.state(name) for name in ("alternate_on", "cursor_flag", "keypad_cursor_flag")], ["0", "1", "0"], ending)

    @staticmethod
    def top_process() -> int:
        def is_top(pid: int) -> bool:
            try:
                return Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")[1:2] == [b"top"]
            except OSError:
                return False

        return next(filter(is_top, descendants(os.getpid())))

    def test_text_of_the_job_stays_text(self) -> None:
        program = self.work / "é\x1b[2J\a"
        program.symlink_to(OWN_MEMORY.compile("hello.c"))
        job = self.record(["sh", "-c", shlex.join(map(str, OWN_MEMORY.launch(1, program))), program.name])
        self.top(job.recording, size=(400, 24)).await_text(re.escape(r"é\x1b[2J\x07"), "HEALTHY")

    def test_reports_are_coloured_and_fit(self) -> None:
        tmux = Tmux(self)
        for words in (["report"], ["report", "--internals"], ["timeline", "--last", 3], ["timeline", "--event", "signal,mkey"]):
            window = tmux.open([RANKTAPE, *words, SAMPLE], 60, 500)
            window.await_text("status 0")
            self.assertRegex(window.text("-e"), COLOUR, words)
            self.assertEqual([line for line in window.text("-J").splitlines() if len(line.rstrip()) > 60 and "ranktape: /" not in line], [], words)
            self.assertNotIn("\x1b", output_of(*words, SAMPLE))


class FindingTheJob(TopTest):
    def test_none_one_or_a_choice(self) -> None:
        tmux = Tmux(self)
        tmux.open([RANKTAPE, "top"]).await_text("no recorded job", "status 1")
        settings = [f"{name}={value}" for name, value in MPI_ENVIRONMENT.items()]
        job = OWN_MEMORY.launch(2, OWN_MEMORY.compile("deadlock.c"))
        tmux.open(["env", *settings, RANKTAPE, "run", "-o", "far/first", "--", *job]).await_text("deadlock")
        tmux.open([RANKTAPE, "top"]).await_text(r"ranktape first ", "HANG +deadlock")
        tmux.open(["env", *settings, RANKTAPE, "run", "-o", "far/second", "--", *job]).await_text("deadlock")
        window = tmux.open([RANKTAPE, "top"])
        window.await_text("Which job", "first", "second")
        window.press("j", "Enter")
        window.await_text(r"ranktape second ", "HANG +deadlock")

    def test_a_healthy_job_takes_its_recording_along(self) -> None:
        open_gate = self.make_gate()
        job = self.start([RANKTAPE, "run", "--", *OWN_MEMORY.launch(2, OWN_MEMORY.compile("straggler.c"))])
        job.await_true(lambda: list(self.work.glob("ranktape-*/*.state")), "the recording")
        window = self.top()
        window.await_text("2 ranks", "LIVE")
        open_gate()
        self.assertEqual(job.finish().status, 0, job)
        window.await_text("ENDED", "The job is over")

    def test_a_missing_or_foreign_path(self) -> None:
        for path in (self.work / "missing", self.work, Path(__file__)):
            done = ranktape("top", path)
            self.assertEqual((done.returncode, done.stdout), (1, ""))
            self.assertIn(f"{path} is not a recording", done.stderr)


if __name__ == "__main__":
    main()
