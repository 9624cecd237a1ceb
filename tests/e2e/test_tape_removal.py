"""Tapes leave /dev/shm with their job, whatever else still runs, and however soon their watcher is killed."""

from cluster import line
from harness import main
from shell import STACK, ScriptTest, launch, run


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


if __name__ == "__main__":
    main()
