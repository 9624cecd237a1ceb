"""What a site sets up: defaults, patterns of paths, a group of readers, and recordings that clear themselves away."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from harness import LIBRARY, RANKTAPE, Job, JobTest, Json, main, on_stacks, output_of, own_lines, ranktape
from pythons import SYSTEM_PYTHON
from stacks import STACKS, Stack, Word

SLURM_JOB = {"SLURM_JOB_ID": 42, "SLURM_JOB_USER": "user1", "SLURM_JOB_NAME": "../a b;é"}


def only_listed(directory: Path) -> Json:
    one, = json.loads(output_of("list", "--json", directory))["recordings"]
    return one


def may_read(recording: Path, group: int) -> bool:
    return subprocess.run(["cat", *recording.iterdir()], user=4000, group=group, extra_groups=[], capture_output=True, check=False).returncode == 0


class SiteFile(JobTest):
    def run_with(self, text: str, *options: Word, **variables: Word) -> Job:
        (self.work / "conf").write_bytes(text.encode())
        return self.execute([RANKTAPE, "run", *options, "--", "sh", "-c", "echo $RANKTAPE_TAPE_SIZE"],
                            env={"RANKTAPE_CONFIG": self.work / "conf", **variables})

    def test_it_lies_below_variables_and_options(self) -> None:
        text = '\ufeff[ranktape]\r\n# defaults\r  Tape_Size =\u00a0"1 MiB"  # small\r\n'
        self.assertEqual(self.run_with(text).stdout, f"{1 << 20}\n")
        self.assertEqual(self.run_with(text, RANKTAPE_TAPE_SIZE="2M").stdout, f"{2 << 20}\n")
        self.assertEqual(self.run_with(text, "--tape-size", "3M", RANKTAPE_TAPE_SIZE="2M").stdout, f"{3 << 20}\n")

    def test_a_pattern_that_leads_nowhere_stops_nothing(self) -> None:
        for pattern, message in (("conf/%j", "recorded in the working directory"), ("~/%j", "without ~"), ("$SCRATCH/%j", "without ~")):
            job = self.run_with(f"output-pattern = {pattern}")
            self.assertEqual((job.status, message in job.stderr, [path.name for path in self.work.iterdir()]), (0, True, ["conf"]), job)

    def test_mistakes_are_named_and_stop_nothing(self) -> None:
        job = self.run_with(f"colour = red\ntape-size = 1M\ntape-size = 9\nkeep all\noutput-pattern = %N\non-finding = {'x' * 200}\n")
        self.assertEqual((job.status, job.stdout), (0, f"{1 << 20}\n"), job)
        for number, message in ((1, 'no key "colour"'), (3, 'tape-size is "9"'), (4, "KEY = VALUE"), (5, "may have %j"), (6, "longer than")):
            self.assertRegex(job.stderr, f"line {number} of .*conf is ignored: .*{message}")


class Patterns(JobTest):
    def test_run(self) -> None:
        for options in (["--output-pattern", "%u/%5j-%x-%%"], ["--output-pattern", "%u/%5j-%x-%%"], ["-o", "100%j"]):
            self.execute([RANKTAPE, "run", "--keep", "all", *options, "true"], env=SLURM_JOB)
        self.assertEqual(sorted(str(path.parent.relative_to(self.work)) for path in self.work.rglob("job.json")),
                         ["100%j", "user1/00042-_._a_b_é-%", "user1/00042-_._a_b_é-%-2"])

    def test_the_option_wins_over_the_variable_for_a_directory(self) -> None:
        self.execute([RANKTAPE, "run", "--keep", "all", "--output-pattern", "%j", "true"], env={**SLURM_JOB, "RANKTAPE_DIR": "other"})
        self.assertEqual([path.name for path in self.work.iterdir()], ["42"])

    def test_an_unknown_symbol(self) -> None:
        done = ranktape("run", "--output-pattern", self.work / "%N", "true")
        self.assertEqual((done.returncode, "may have %j" in done.stderr), (125, True), done.stderr)


class Readers(JobTest):
    def test_a_watcher_in_a_user_namespace_writes_for_the_group_too(self) -> None:
        if os.geteuid() != 0:
            self.skip("needs root")
        self.work.parent.chmod(0o755)
        shared = self.record(["true"], "--group", "4242").recording
        self.execute(["unshare", "--user", "--map-current-user", "env", f"LD_PRELOAD={LIBRARY}", f"RANKTAPE_DIR={shared}", "PMI_RANK=0", "PMI_SIZE=1", "true"],
                     linger=True)
        self.assertEqual((len(list(shared.glob("*.tapes"))), may_read(shared, 4242), may_read(shared, 0)), (1, True, False))

    def test_only_the_group_reads_a_failure_and_its_synopsis(self) -> None:
        if os.geteuid() != 0:
            self.skip("needs root")
        stack = STACKS["ompi4"]
        self.work.parent.chmod(0o755)
        shared = self.record(stack.launch(2, stack.compile("crash.c"), "segv"), "--group", "4242").recording
        private = self.record(["true"]).recording

        self.assertEqual((may_read(shared, 4242), may_read(shared, 4243), may_read(private, 4242)), (True, False, False))

        manifest = shared / "job.json"
        manifest.write_text(manifest.read_text().replace('"kind": "signal"', '"kind": "from-synopsis"'))
        self.assertEqual([only_listed(shared)[key] for key in ("outcome", "kind", "program")], ["crash", "from-synopsis", stack.compile("crash.c").name])
        (shared / "node9.trouble").write_text("it came late")
        self.assertEqual(only_listed(shared)["kind"], "signal")


class WithoutRun(JobTest):
    def preloaded(self, command: list[Word]) -> Job:
        settings = {"LD_PRELOAD": LIBRARY, "RANKTAPE_OUTPUT_PATTERN": "job-%j", "RANKTAPE_KEEP": "failed", "PBS_JOBID": "7.server"}
        return self.execute(["env", *(f"{name}={value}" for name, value in settings.items()), *command], linger=True)

    @on_stacks()
    def test_only_a_failure_is_kept(self, stack: Stack) -> None:
        job = self.preloaded(stack.launch(2, stack.compile("hello.c")))
        self.assertEqual((job.stdout, own_lines(job), list(self.work.iterdir())), ("sum 1\n", [], []), job)
        self.preloaded(stack.launch(2, stack.compile("crash.c"), "segv"))
        one = only_listed(self.work)
        self.assertEqual((Path(one["path"]).name, one["job"]["id"], one["outcome"]), ("job-7.server", "7.server", "crash"))
        self.assertIn("synopsis", json.loads((self.work / "job-7.server/job.json").read_text()))

    def test_a_bad_variable_leaves_the_others_in_force(self) -> None:
        stack = STACKS["mpich"]
        job = self.preloaded(["env", "RANKTAPE_HANG_AFTER=1m30", "RANKTAPE_ON_HANG=kill", *stack.launch(2, stack.compile("deadlock.c"))])
        self.assertRegex(job.stderr, '(?s)RANKTAPE_HANG_AFTER is "1m30".*It is ignored.*ending the job')

    def task(self, number: int, *command: Word, tasks: int = 2) -> Job:
        """One task of a step of Slurm."""
        return self.preloaded(["env", f"SLURM_PROCID={number}", f"SLURM_STEP_NUM_TASKS={tasks}", *command])

    def test_a_task_of_an_array_and_its_hook(self) -> None:
        self.task(0, "SLURM_ARRAY_JOB_ID=5", "SLURM_ARRAY_TASK_ID=2", "HOME=/there", f"RANKTAPE_ON_FINDING=echo $HOME $PBS_JOBID >{self.work}/told",
                  SYSTEM_PYTHON, "-c", "import os; os.abort()", tasks=1)
        self.assertEqual((self.work / "told").read_text(), "/there 7.server\n")
        self.assertEqual([output_of("list", "--id", wanted, self.work)[:4] for wanted in ("5", "5_2", "7.server", "5_1")], ["5_2 "] * 3 + [""])

    def test_a_cancelled_step_is_no_crash(self) -> None:
        script = "import glob, os, time\nwhile not glob.glob('job-*/*.state'): time.sleep(0.02)\nos.kill(os.getpid(), 9)"
        job = self.task(0, SYSTEM_PYTHON, "-c", script, tasks=1)
        self.assertEqual([only_listed(self.work)[key] for key in ("outcome", "hosts")], ["interrupted", []], job)

    def test_a_step_with_a_task_that_is_never_seen_goes_with_the_job(self) -> None:
        for remover in (["slurm-epilog"], ["prune", "--healthy", self.work]):
            for program, left in (("true", []), ("false", ["job-7.server"])):
                self.task(0, program)
                self.assertEqual(only_listed(self.work)["outcome"], "unknown")
                self.execute([RANKTAPE, *remover], env={"RANKTAPE_OUTPUT_PATTERN": "job-%j", "PBS_JOBID": "7.server"})
                self.assertEqual([path.name for path in self.work.iterdir()], left)
            shutil.rmtree(self.work / "job-7.server")

    def test_a_task_that_outlives_its_recording_leaves_only_a_failure(self) -> None:
        self.assertEqual(self.task(1, "mv", "job-7.server", "gone").left_tapes, [])
        crash = self.task(1, SYSTEM_PYTHON, "-c", "import os; os.rename('job-7.server', 'gone too'); os.abort()")
        self.assertEqual([Path(path).suffix for path in crash.left_tapes], [".kept"], crash)


if __name__ == "__main__":
    main()
