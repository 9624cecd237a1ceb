"""libranktape.so by itself: what it brings into a process, and recording without `run`."""

import re
import subprocess
from pathlib import Path

from harness import LIBRARY, Job, JobTest, main, on_stacks, own_lines
from stacks import Stack, Word, build

# Exporting any of these broke real jobs: memory hooks, unwinding, or a program's probe for a newer MPI.
HARMFUL = r"mmap(64)?|munmap|mremap|madvise|shmat|shmdt|s?brk|malloc|free|backtrace|_Unwind_.*|_Z.*|P?MPI_.*_c"


def describe_library(*tool: str) -> str:
    return subprocess.run([*tool, LIBRARY], check=True, capture_output=True, text=True).stdout


class Library(JobTest):
    def test_it_needs_only_libc(self) -> None:
        needed = re.findall(r"\(NEEDED\).*\[(.*)\]", describe_library("readelf", "--dynamic"))
        self.assertEqual([name for name in needed if not name.startswith("ld-linux")], ["libpthread.so.0", "libdl.so.2", "libc.so.6"])

    def test_it_needs_nothing_newer_than_glibc_2_17(self) -> None:
        versions = re.findall(r"@GLIBC_2\.(\d+)", describe_library("nm", "-D", "--undefined-only"))
        self.assertLessEqual(max(map(int, versions)), 17)

    def test_a_program_on_musl_runs_unrecorded(self) -> None:
        job = self.record(["env", "PMI_RANK=0", "PMI_SIZE=1", build("musl-gcc", "plain_libc.c", (), None)])
        self.assertEqual((job.status, job.stdout), (0, "all went well\n"), job)

    def test_exports(self) -> None:
        names = {line.split()[-1].split("@")[0] for line in describe_library("nm", "-D", "--defined-only").splitlines()}
        self.assertEqual([name for name in names if re.fullmatch(HARMFUL, name)], [])
        self.assertLessEqual({"MPI_Send", "ucp_ep_create"}, names)
        self.assertEqual({f"P{name}" for name in names if name.startswith("MPI_")},
                         {name for name in names if name.startswith("PMPI_")})


class PlainPreload(JobTest):
    def start_preloaded(self, command: list[Word], **variables: Word) -> Job:
        # Nothing waits for the watcher here, so the host stays up until it has ended by itself.
        settings = {"LD_PRELOAD": LIBRARY, "RANKTAPE_DIR": self.work / "recording", **variables}
        return self.start(["env", *(f"{name}={value}" for name, value in settings.items()), *command], linger=True)

    @on_stacks()
    def test_a_healthy_job(self, stack: Stack) -> None:
        job = self.start_preloaded(stack.launch(2, stack.compile("hello.c")), RANKTAPE_KEEP="all").finish()
        self.assertEqual(job.stdout, "sum 1\n")
        self.assert_healthy(job)
        self.assertEqual(len(job.report()["ranks"]), 2)
        self.assert_nothing_left(job)

    @on_stacks()
    def test_a_crash(self, stack: Stack) -> None:
        job = self.start_preloaded(stack.launch(2, stack.compile("crash.c"), "segv")).finish()
        self.assert_points_at(self.assert_diagnosed(job, "crash", "signal", [1]), "crash.c", "segv")
        self.assertEqual(job.stderr.count("ranktape: CRASH  signal"), 1, job)
        self.assert_nothing_left(job)

    @on_stacks()
    def test_a_hang_is_reported_and_ended(self, stack: Stack) -> None:
        job = self.start_preloaded(stack.launch(2, stack.compile("deadlock.c")), RANKTAPE_ON_HANG="kill").finish()
        self.assertRegex(job.stderr, r"ranktape: HANG +deadlock \(proven\)")
        self.assert_points_at(self.assert_diagnosed(job, "hang", "deadlock", [0, 1]), "deadlock.c", "recv")
        self.assert_nothing_left(job)

    @on_stacks()
    def test_an_earlier_hang_in_the_directory_does_not_end_the_next_job(self, stack: Stack) -> None:
        self.start_preloaded(stack.launch(2, stack.compile("deadlock.c")), RANKTAPE_ON_HANG="kill").finish()
        job = self.start_preloaded(stack.launch(2, stack.compile("healthy_slow_rank.c")), RANKTAPE_ON_HANG="kill").finish()
        self.assertEqual((job.status, own_lines(job)), (0, []), job)
        self.assertEqual([(one["kind"], one["world"]) for one in job.report()["findings"]], [("deadlock", 0)])

    def check_inert(self, job: Job, stdout: str) -> None:
        self.assertEqual((job.finish().status, job.stdout, own_lines(job)), (0, stdout, []), job)
        self.assertEqual(list(self.work.iterdir()), [])
        self.assert_nothing_left(job)

    @on_stacks()
    def test_disabled(self, stack: Stack) -> None:
        self.check_inert(self.start_preloaded(stack.launch(2, stack.compile("hello.c")), RANKTAPE_DISABLE=1), "sum 1\n")

    @on_stacks()
    def test_without_a_directory(self, stack: Stack) -> None:
        self.check_inert(self.start_preloaded(stack.launch(2, stack.compile("hello.c")), RANKTAPE_DIR=""), "sum 1\n")

    def test_a_program_without_mpi(self) -> None:
        self.check_inert(self.start_preloaded(["sh", "-c", "echo one | cat"]), "one\n")

    @on_stacks()
    def test_an_unusable_directory_does_not_stop_the_job(self, stack: Stack) -> None:
        unusable = Path("/proc/no/such/place")
        job = self.start_preloaded(stack.launch(1, stack.compile("hello.c")), RANKTAPE_DIR=unusable).finish()
        self.assertEqual((job.status, job.stdout, len(own_lines(job))), (0, "sum 0\n", 1), job)
        self.assertIn(str(unusable), own_lines(job)[0])


if __name__ == "__main__":
    main()
