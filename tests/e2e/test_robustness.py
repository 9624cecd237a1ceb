"""The job survives whatever happens to the recorder, which is safe among other users."""

import contextlib
import os
import shutil
import signal
import struct
import subprocess
from collections.abc import Callable
from pathlib import Path

from harness import FULL, RANKTAPE, Job, JobTest, main, on_stacks, own_lines
from stacks import BUILD, STACKS, Stack

NOBODY = 65534
AS_NOBODY = ["setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"]


def watchers_of(job: Job) -> list[int]:
    found = []
    for path in job.path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # the process has just ended
            found += [int(path.name)] * (b"\0watch\0" in (path / "cmdline").read_bytes())
    return found


def watcher_of(job: Job) -> int:
    watcher, = watchers_of(job)
    return watcher


class Survival(JobTest):
    def survive(self, stack: Stack, harm: Callable[[Job], object], *around: str) -> Job:
        """The harm is done while the job stands at its gate."""
        open_gate = self.make_gate()
        launch = ["sh", "-c", '"$@"; echo "job ended with $?"', "sh", *stack.launch(2, stack.compile("held_up.c"))]
        job = self.start([*around, RANKTAPE, "run", "-o", "recording", "--", *launch], linger=True)
        job.await_stdout("at the gate")
        job.await_true(lambda: list(job.path(self.work / "recording").glob("*.state")), "the watcher")
        harm(job)
        open_gate()
        self.assertIn("job ended with 0", job.finish().stdout, job)
        self.assertNotRegex(job.stderr, "HANG|CRASH|ERROR|internal error")
        self.assert_nothing_left(job)
        return job

    @staticmethod
    def fill(directory: Path) -> None:
        subprocess.run(["dd", "if=/dev/zero", f"of={directory}/filler", "bs=4k"], capture_output=True, check=False)

    @on_stacks()
    def test_a_full_disk(self, stack: Stack) -> None:
        small = ["sh", "-c", 'mkdir recording && mount -t tmpfs -o size=1m none recording && exec "$@"', "sh"]
        job = self.survive(stack, lambda job: self.fill(job.path(self.work / "recording")), *small)
        self.assertEqual(job.status, 0)
        self.assertIn("healthy: 2 ranks", job.stderr)

    @on_stacks("mpich")
    def test_a_full_directory_of_tapes(self, stack: Stack) -> None:
        small = ["sh", "-c", 'mkdir tapes && mount -t tmpfs -o size=90m none tapes && RANKTAPE_TMPDIR=$PWD/tapes exec "$@"', "sh"]
        self.assert_healthy(self.survive(stack, lambda job: self.fill(job.path(self.work / "tapes")), *small))

    @on_stacks()
    def test_a_deleted_recording(self, stack: Stack) -> None:
        job = self.survive(stack, lambda job: job.recording.rename(self.work / "gone"))
        self.assertEqual((job.status, job.recording.exists()), (0, False))

    @on_stacks()
    def test_deleted_tapes(self, stack: Stack) -> None:
        self.assert_healthy(self.survive(stack, lambda job: [shutil.rmtree(path) for path in job.path("/dev/shm").glob("ranktape-*")]))

    @on_stacks()
    def test_a_killed_watcher(self, stack: Stack) -> None:
        self.assert_healthy(self.survive(stack, lambda job: job.signal(signal.SIGKILL, watcher_of(job))))

    @on_stacks("mpich")  # Hydra kills the others at once
    def test_a_watcher_that_wakes_after_all_have_died_names_the_first(self, stack: Stack) -> None:
        self.make_gate()
        job = self.start_recorded(stack.launch(4, stack.compile("held_up.c")))
        job.await_calls("MPI_Barrier", 0, 1, 2)
        pids, watcher = [rank["pid"] for rank in job.report()["ranks"]], watcher_of(job)
        job.signal(signal.SIGSTOP)  # or `run` would continue the watcher
        job.signal(signal.SIGSTOP, watcher)
        job.signal(signal.SIGKILL, pids[2])
        job.await_true(lambda: not any(os.path.exists(job.path(f"/proc/{pid}/fd/0")) for pid in pids), "the end of all ranks")
        job.signal(signal.SIGCONT, watcher)
        job.signal(signal.SIGCONT)
        self.assert_diagnosed(job.finish(), "crash", "rank-killed", [2])

    @on_stacks()
    def test_a_killed_run(self, stack: Stack) -> None:
        self.assertEqual(self.survive(stack, lambda job: job.signal(signal.SIGKILL)).report()["outcome"], "healthy")

    @on_stacks("ompi4", "ompi5")
    def test_no_free_descriptors(self, stack: Stack) -> None:
        program = stack.compile("no_descriptors.c")
        self.assert_healthy(self.record(stack.launch(2, program)))
        self.assertEqual(self.record(stack.launch(2, program, "crash")).first_error()["culprits"], [1])

    def test_churn_stays_bounded(self) -> None:
        stack = STACKS["ompi4"]
        command = stack.launch(1, stack.compile("churn.c", "-lucp", "-lucs"), 1_000_000 if FULL else 20_000)
        settings = {"env": {"UCX_TLS": "self"}, "limit_s": 900}
        bare, job = self.execute(command, **settings), self.record(command, **settings)
        self.assert_healthy(job)
        self.assertEqual(job.report()["notes"], [])
        self.assertLess(int(job.stdout) - int(bare.stdout), 8 << 10, "KiB of growth")
        self.assertLess(sum(path.stat().st_size for path in job.recording.iterdir()), 4 << 20)


class OtherUsers(JobTest):
    def setUp(self) -> None:
        super().setUp()
        if os.geteuid() != 0:
            self.skip("becoming another user needs root")
        self.work.parent.chmod(0o755)
        os.chown(self.work, NOBODY, NOBODY)
        for folder in ("bin", "lib"):
            shutil.copytree(BUILD / folder, self.work / folder)
        self.program = self.work / "bin" / "ranktape"

    def test_a_user_who_is_not_root(self) -> None:
        stack = STACKS["mpich"]
        launch = stack.launch(2, shutil.copy(stack.compile("deadlock.c"), self.work))
        hook = "stat -c '%a %U' /dev/shm/ranktape-* /dev/shm/ranktape-*/* recording recording/*.* >modes"
        job = self.execute([*AS_NOBODY, "sh", "-c", 'umask 0; exec "$@"', "sh", self.program, "run", "-o", "recording", "--on-hang", "kill", "--on-finding", hook, "--", *launch])
        self.assert_diagnosed(job, "hang", "deadlock", [0, 1])
        self.assert_has_place(job.stack_of(1), "deadlock.c", "recv")
        self.assertEqual(set((self.work / "modes").read_text().splitlines()), {"700 nobody", "600 nobody"})

    def test_planted_names_are_never_followed(self) -> None:
        stack = STACKS["mpich"]
        target = self.work / "target"
        target.mkdir(0o700)
        (target / "1-1.tape").write_text("precious")
        as_nobody = " ".join(map(str, AS_NOBODY))
        for number, plant in enumerate((f"ln -s {target}", "mkdir -m 777")):
            script = f"""tapes=$(sed -n 's/.*"tapes": "\\(.*\\)".*/\\1/p' $RANKTAPE_DIR/job.json)
                for name in $tapes $tapes.kept /dev/shm/ranktape-0-old; do {as_nobody} {plant} $name; done; "$@" && {{ ls $tapes/ >seen || true; }} 2>/dev/null"""
            job = self.record(["sh", "-c", script, "sh", *stack.launch(1, stack.compile("hello.c"))])
            self.assertEqual((job.status, job.stdout, len(own_lines(job))), (0, "sum 0\n", 1), job)
            self.assertIn("cannot make a tape", job.stderr)
            self.assertEqual((self.work / "seen").read_text(), ["1-1.tape\n", ""][number])
        self.assertEqual([path.read_text() for path in target.iterdir()], ["precious"])


def mixed(seed: int, value: int) -> int:
    x = (seed ^ value * 0x9e3779b97f4a7c15) * 0xd6e8feb86659fd93 % 2**64
    return ((x ^ x >> 32) * 0xd6e8feb86659fd93 + 1) % 2**64


def record_of(kind: int, frame: bytes, version: int = 1) -> bytes:
    return struct.pack("<8sHHIQQ", b"RANKHOST", version, kind, 0, len(frame), mixed(mixed(mixed(version, kind), 0), len(frame))) + frame


class AbsurdFiles(JobTest):
    def read(self, contents: bytes) -> subprocess.CompletedProcess[str]:
        (self.work / "host.1.tapes").write_bytes(contents)
        return subprocess.run(["prlimit", f"--as={1 << 30}", RANKTAPE, "report", self.work], capture_output=True, text=True, timeout=60, check=False)

    def packed(self, plain: bytes) -> bytes:
        return subprocess.run(["zstd", "-c", f"--stream-size={len(plain)}"], input=plain, capture_output=True, check=True).stdout

    def test_absurd_sizes(self) -> None:
        huge_frame = struct.pack("<IBQ", 0xfd2fb528, 0xe0, 1 << 40)
        for contents in (record_of(2, huge_frame), record_of(2, self.packed(bytes(60 << 20))) * 100,
                         record_of(0, self.packed(b"\x91" * 1_000_000)), record_of(0, self.packed(b"\xdd\x7f\xff\xff\xff"))):
            done = self.read(contents)
            self.assertEqual(done.returncode, 0, done.stderr)
            self.assertIn("impossible size", done.stdout)

    def test_a_newer_format(self) -> None:
        done = self.read(record_of(0, self.packed(b"\x80"), version=7))
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, r"host.1.tapes: it has format 7, .* newer ranktape")


if __name__ == "__main__":
    main()
