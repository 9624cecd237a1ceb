"""`attach`, on jobs that have no recorder."""

import json
import shlex
from subprocess import PIPE

from harness import RANKTAPE, Job, JobTest, main, on_stacks, ranktape
from stacks import STACKS, TESTS, Stack, Word, compile_plain


class Attach(JobTest):
    def start_with_shell(self, launch: list[Word], *around: Word) -> Job:
        """Runs the lines that are sent to it beside the job, whose launcher is $job."""
        script = f'{shlex.join(map(str, launch))} </dev/null & job=$!; while read -r line; do eval "$line"; echo "done $?"; done; wait $job'
        job = self.start([*around, "sh", "-c", script], stdin=PIPE)
        job.await_stdout("is ready", 3)
        self.done = 0
        return job

    def shell(self, job: Job, line: str) -> tuple[int, str]:
        self.done += 1
        job.send(f"{line} >output 2>&1\n")
        return int(job.await_stdout(r"^done (\d+)", self.done)[-1]), (self.work / "output").read_text()

    def await_survey(self, job: Job, options: str = "") -> dict:
        """Until the first two ranks are in their barrier."""

        def survey() -> dict | None:
            status, text = self.shell(job, f"{RANKTAPE} attach --json {options} $job")
            self.assertEqual(status, 0, text)
            found = json.loads(text)
            return found if [rank["state"] for rank in found["ranks"]][:2] == ["waiting"] * 2 and not found["ranks"][2]["call"] else None

        return job.await_true(survey, "two ranks waiting")

    @on_stacks()
    def test_the_odd_rank_and_the_job_goes_on(self, stack: Stack) -> None:
        open_gate = self.make_gate()
        job = self.start_with_shell(stack.launch(3, "sh", "-c", '"$0"; exit', stack.compile("held_up.c")))
        found = self.await_survey(job)
        self.assertEqual((found["odd"], [group["ranks"] for group in found["groups"]]), ([2], [[2], [0, 1]]))
        self.assert_has_place(found["ranks"][0]["stack"], "held_up.c", "barrier")
        self.assert_has_place(found["ranks"][2]["stack"], "held_up.c", "gate")
        status, text = self.shell(job, f"{RANKTAPE} attach {found['ranks'][1]['pid']}")
        self.assertRegex(text, r"(?s)rank 2 +main.*ranks 0,1 +main held_up.c:\d+ > MPI_Barrier.*Odd: rank 2\nMoving: no rank")
        for delay in ("0.01", "0.03", "0.1", "0.2"):
            self.assertEqual(self.shell(job, f"timeout -s KILL {delay} {RANKTAPE} attach --samples 1000 --interval 1ms $job")[0], 137)
        open_gate()
        self.assertEqual(job.finish().status, 0, job)

    def test_a_rank_that_moves(self) -> None:
        stack = STACKS["mpich"]
        job = self.start_with_shell(stack.launch(3, stack.compile("held_up.c"), "compute"))
        self.assertEqual(self.await_survey(job, "--samples 30 --interval 10ms")["moving"], [2])

    def test_where_ptrace_is_refused(self) -> None:
        stack = STACKS["mpich"]
        job = self.start_with_shell(stack.launch(3, stack.compile("held_up.c"), "compute"))
        status, text = self.shell(job, f"{compile_plain('without_ptrace.c')} {RANKTAPE} attach $job")
        self.assertEqual(status, 1, text)
        self.assertRegex(text, "ptrace is refused.*ranktape run")

    def test_the_tasks_of_srun(self) -> None:
        self.make_gate()
        lab = TESTS / "lab"
        job = self.start_with_shell(["srun", "--mpi=pmi2", "-n", 3, STACKS["mpich"].compile("held_up.c")], lab / "with-hosts", 1, lab / "with-slurm")
        self.assertEqual(self.await_survey(job)["odd"], [2])

    def test_wrong_processes(self) -> None:
        for pid, words in (("nine", "no process id"), (2**31 - 1, "there is no process")):
            done = ranktape("attach", pid)
            self.assertEqual(done.returncode, 1)
            self.assertIn(words, done.stderr)
        self.assertIn("has no ranks on this host", self.execute(["sh", "-c", f"{RANKTAPE} attach $$; exit"]).stderr)


if __name__ == "__main__":
    main()
