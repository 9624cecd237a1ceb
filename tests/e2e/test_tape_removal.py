"""Tapes leave /dev/shm with their job, whatever else still runs, and however soon their watcher is killed."""

from cluster import LAUNCHERS, ClusterTest, line
from harness import Job, main
from shell import STACK, ScriptTest, launch, run
from stacks import Word, compile_plain

SRUN = LAUNCHERS["srun_pmix"]


class WhileAnotherJobLives(ScriptTest):
    def run_beside_a_long_job(self, long_job: str, short_job: str) -> None:
        """Tapes may take a tenth of the directory, which is room for those of four short jobs."""
        open_gate = self.make_gate()
        jobs = f"""{long_job} >output & until grep -q 'at the gate' output; do sleep 0.02; done
            for i in $(seq 8); do {short_job}; until [ $(ls tapes/*/*.tape | wc -l) = 1 ]; do sleep 0.02; done; done
            echo cleared; wait"""
        small = "mkdir tapes; mount -t tmpfs -o size=25m none tapes; export RANKTAPE_TMPDIR=$PWD/tapes"
        job = self.start(["bash", "-c", f"{small}; {run(jobs, '--tape-size', '512K')}"])
        job.await_stdout("cleared")
        open_gate()
        self.assert_healthy(job.finish())
        self.assertEqual((len(job.report()["ranks"]), job.report()["notes"]), (9, []), job)
        self.assertEqual(len([event for event in job.timeline() if event["event"] == "process.exit"]), 9)

    def test_jobs_of_a_launcher(self) -> None:
        self.run_beside_a_long_job(launch(1, "held_up.c"), launch(1, "hello.c"))

    def test_processes_without_a_launcher(self) -> None:
        self.run_beside_a_long_job(line(STACK.compile("held_up.c")), line(STACK.compile("hello.c")))


class WatcherKilledWithTheLastRank(ClusterTest):
    """Each rank gets a PID namespace, in which the kernel kills the watcher at once, as proctrack/cgroup does."""

    def record_in_namespaces(self, source: str, *options: Word) -> Job:
        contained = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", '"$0"; exit', SRUN.stack.compile(source)]
        return self.record_on(SRUN, SRUN.launch(*contained, hosts=2), *options, hosts=2)

    def test_a_healthy_job(self) -> None:
        job = self.record_in_namespaces("hello.c")
        self.assert_healthy(job)
        self.assertEqual((len(job.report()["ranks"]), job.report()["notes"]), (2, []), job)

    def test_a_hang_that_is_ended(self) -> None:
        job = self.record_in_namespaces("deadlock.c", "--on-hang", "kill")
        self.assert_points_at(self.assert_diagnosed(job, "hang", "deadlock", [0, 1]), "deadlock.c", "recv")
        self.assertEqual((job.status, job.report()["notes"]), (124, []), job)


class AfterTheTapesAreRemoved(ScriptTest):
    def test_a_crash_of_the_last_rank_leaves_none(self) -> None:
        crashing = STACK.compile("hello.c")
        job = self.script(run(line("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", '"$0"; exit', crashing) + "; ls /dev/shm >left",
                              "--inject", "segv:MPI_Allreduce"))
        self.assert_diagnosed(job, "crash", "signal", [0])
        self.assertNotIn("ranktape", (self.work / "left").read_text())

    def test_a_crash_in_a_destructor_is_still_seen(self) -> None:
        library = compile_plain("crashing_destructor.c", "-shared", "-fPIC", name="libcrashing.so")
        job = self.record(STACK.launch(1, STACK.compile("hello.c", "-Wl,--no-as-needed", library)))
        self.assert_points_at(self.assert_diagnosed(job, "crash", "signal", [0]), "crashing_destructor.c", "destructor")
        self.assert_nothing_left(job)


if __name__ == "__main__":
    main()
