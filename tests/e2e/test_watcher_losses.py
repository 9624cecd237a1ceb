"""A hang is still found, or the user is told at once, when the monitor or a watcher meets with trouble."""

import signal

from harness import LIBRARY, RANKTAPE, Job, JobTest, main
from shell import STACK
from stacks import Word
from test_robustness import record_of, watcher_of, watchers_of


class GatedDeadlock(JobTest):
    def start_job(self, *around: Word) -> Job:
        """Returns once the watcher has seen the ranks. They deadlock after open_gate()."""
        self.open_gate = self.make_gate()
        job = self.start([*(around or [RANKTAPE, "run", "-o", "recording", "--on-hang", "kill", "--"]),
                          *STACK.launch(2, STACK.compile("deadlock_after_gate.c"))], linger=True)
        job.await_stdout("at the gate")
        job.await_true(lambda: list(job.recording.glob("*.state")) and (job.recording / "job.json").exists(), "the watcher")
        return job

    def assert_hang_is_ended(self, job: Job) -> None:
        self.open_gate()
        self.assertRegex(job.finish().stderr, r"HANG +deadlock \(proven\)")
        self.assert_points_at(self.assert_diagnosed(job, "hang", "deadlock", [0, 1]), "deadlock_after_gate.c", "recv")
        self.assert_nothing_left(job)


class MonitorErrors(GatedDeadlock):
    def recover(self, *around: Word) -> None:
        job = self.start_job(*around)
        unreadable = job.recording / "other.1000000000000.tapes"
        (self.work / "draft").write_bytes(record_of(0, b"", version=7))
        (self.work / "draft").rename(unreadable)
        job.await_stderr("will keep trying: .*format 7")
        unreadable.unlink()
        self.assert_hang_is_ended(job)
        self.assertEqual(job.stderr.count("will keep trying"), 1)

    def test_under_run(self) -> None:
        self.recover()

    def test_without_run(self) -> None:
        self.recover("env", f"LD_PRELOAD={LIBRARY}", "RANKTAPE_DIR=recording", "RANKTAPE_ON_HANG=kill")


class OnTheHostOfRun(GatedDeadlock):
    def test_a_killed_watcher_is_replaced(self) -> None:
        job = self.start_job()
        job.signal(signal.SIGKILL, watcher_of(job))
        self.assert_hang_is_ended(job)
        self.assertEqual((job.status, job.report()["notes"]), (124, []), job)

    def test_a_stopped_watcher_is_continued(self) -> None:
        job = self.start_job()
        job.signal(signal.SIGSTOP, watcher_of(job))
        self.assert_hang_is_ended(job)

    def test_a_watcher_that_is_killed_again_and_again(self) -> None:
        open_gate = self.make_gate()
        job = self.start_recorded(STACK.launch(2, STACK.compile("held_up.c")))
        job.await_stdout("at the gate")

        def kill_until_told() -> bool:
            for watcher in watchers_of(job):
                job.signal(signal.SIGKILL, watcher)
                job.await_true(lambda killed=watcher: not job.path(f"/proc/{killed}").exists(), "the watcher's end")
            return "is not started again, so a hang that involves its ranks may go unnoticed" in job.stderr

        job.await_true(kill_until_told, "the warning")
        open_gate()
        self.assert_healthy(job.finish())


if __name__ == "__main__":
    main()
