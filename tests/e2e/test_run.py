"""The options and exit statuses of `ranktape run`."""

import json
import shutil
import signal
from pathlib import Path

from harness import RANKTAPE, Job, JobTest, main, on_stacks, own_lines, report
from stacks import STACKS, Stack, Word

MIB = 1 << 20
ANY_STACK = STACKS["ompi4"]  # for what does not depend on the stack


class Statuses(JobTest):
    def test_the_commands_status(self) -> None:
        for status in (0, 1, 42, 255):
            self.assertEqual(self.record(["sh", "-c", f"exit {status}"]).status, status)

    def test_a_signal_gives_128_more(self) -> None:
        self.assertEqual(self.record(["sh", "-c", "kill -KILL $$"]).status, 128 + signal.SIGKILL)

    @on_stacks(repeats=3)
    def test_124_for_a_hang_that_it_ended(self, stack: Stack) -> None:
        job = self.record(stack.launch(2, stack.compile("deadlock.c")), "--on-hang", "kill")
        self.assertEqual(job.status, 124, job)
        self.assertEqual((job.left_processes, job.left_tapes), ([], []))


class Hangs(JobTest):
    @on_stacks()
    def test_by_default_a_deadlock_is_reported_before_hang_after_and_lives_on(self, stack: Stack) -> None:
        job = self.start_recorded(stack.launch(2, stack.compile("deadlock.c")), limit_s=50)
        job.await_stderr(r"ranktape: HANG +deadlock \(proven\)")
        for rank in job.report()["ranks"]:
            job.signal(0, rank["pid"])
        job.signal(signal.SIGTERM)
        self.assert_diagnosed(job.finish(), "hang", "deadlock", [0, 1])
        self.assertNotEqual(job.status, 124)
        self.assert_nothing_left(job)

    @on_stacks()
    def test_a_suspicion_is_withdrawn(self, stack: Stack) -> None:
        open_gate = self.make_gate()
        job = self.start_recorded(stack.launch(2, stack.compile("straggler.c")), "--hang-after", "2")
        job.await_stdout("at the gate")
        job.await_stderr(r"ranktape: HANG +rank-outside \(likely\)")
        open_gate()
        found = job.finish().report()
        self.assertEqual((job.status, found["outcome"]), (0, "healthy"), job)
        self.assertIn("withdrawn", job.stderr)
        self.assertEqual({(finding["kind"], finding["severity"]) for finding in found["findings"]},
                         {("rank-outside", "warning")})

    def test_a_live_recording_says_running(self) -> None:
        open_gate = self.make_gate()
        job = self.start_recorded(ANY_STACK.launch(2, ANY_STACK.compile("straggler.c")))
        job.await_calls("MPI_Barrier", 0)
        self.assertEqual(job.report()["outcome"], "running")
        open_gate()
        self.assert_healthy(job.finish())

    def test_durations(self) -> None:
        for duration in ("90", "90s", "1m30s", "1.5m", "500ms", "2h"):
            with self.subTest(duration=duration):
                job = self.record(["echo", "ran"], "--hang-after", duration)
                self.assertEqual((job.status, job.stdout), (0, "ran\n"), job)

    def test_variables_stand_for_options(self) -> None:
        self.make_gate()
        job = self.execute([RANKTAPE, "run", "--", *ANY_STACK.launch(2, ANY_STACK.compile("straggler.c"))], limit_s=50,
                           env={"RANKTAPE_DIR": "recording", "RANKTAPE_HANG_AFTER": "0m2s", "RANKTAPE_ON_HANG": "kill"})
        self.assertEqual(job.status, 124, job)
        self.assert_diagnosed(job, "hang", "rank-outside", [1])

    def test_an_option_overrides_its_variable(self) -> None:
        job = self.record(ANY_STACK.launch(2, ANY_STACK.compile("deadlock.c")), "--on-hang", "kill",
                          env={"RANKTAPE_DIR": "elsewhere", "RANKTAPE_ON_HANG": "report"})
        self.assertEqual(job.status, 124, job)
        self.assertFalse((self.work / "elsewhere").exists())


class Recordings(JobTest):
    def run_here(self, program: list[Word], *options: Word, **variables: Word) -> Job:
        command = ANY_STACK.launch(2, ANY_STACK.compile(program[0]), *program[1:])
        job = self.execute([RANKTAPE, "run", *options, "--", *command], env=variables)
        self.assert_nothing_left(job)
        return job

    def recordings(self) -> list[Path]:
        return [path for path in self.work.iterdir() if path.is_dir()]

    def test_a_healthy_job_leaves_nothing(self) -> None:
        job = self.run_here(["hello.c"])
        self.assertEqual((job.status, list(self.work.iterdir())), (0, []), job)
        self.assertLessEqual(len(own_lines(job)), 1)

    def test_keep_all(self) -> None:
        self.run_here(["hello.c"], "--keep", "all")
        self.run_here(["hello.c"], RANKTAPE_KEEP="all")
        self.assertEqual([report(path)["outcome"] for path in self.recordings()], ["healthy"] * 2)

    def test_a_failure_is_kept_and_named(self) -> None:
        job = self.run_here(["crash.c", "segv"])
        (recording,) = self.recordings()
        self.assertIn(recording.name, job.stderr)
        self.assertEqual(report(recording)["outcome"], "crash")
        self.assertTrue((recording / "job.json").is_file())
        self.assertEqual(sorted(path.suffix for path in recording.iterdir()), [".json", ".tapes"])

    def test_a_moved_recording_reads_the_same(self) -> None:
        job = self.run_here(["crash.c", "segv"], "-o", "recording")
        before = job.report()
        self.assertEqual(report(job.recording.rename(self.work / "moved"))["findings"], before["findings"])

    def test_repeat_stops_at_the_first_failure_and_keeps_only_that(self) -> None:
        job = self.run_here(["flaky.c", 3], "--repeat", 5)
        self.assertEqual((self.work / "runs").read_text(), "xxx", job)
        self.assertEqual([report(path)["outcome"] for path in self.recordings()], ["crash"])
        self.assertEqual(job.status, 128 + signal.SIGABRT, job)

    def test_repeat_of_a_healthy_job(self) -> None:
        job = self.run_here(["flaky.c", 0], RANKTAPE_REPEAT=3)
        self.assertEqual((job.status, (self.work / "runs").read_text(), self.recordings()), (0, "xxx", []), job)

    def test_repeat_ends_a_hang(self) -> None:
        self.assertEqual(self.run_here(["deadlock.c"], "--repeat", 2).status, 124)

    def test_on_finding_gets_the_finding_on_stdin(self) -> None:
        self.run_here(["hello.c"], "--on-finding", "cat >>finding.json")
        self.assertFalse((self.work / "finding.json").exists())
        job = self.run_here(["deadlock.c"], "--on-hang", "kill", RANKTAPE_ON_FINDING="cat >>finding.json")
        finding = json.loads((self.work / "finding.json").read_text())
        self.assertEqual((job.status, finding["kind"], finding["culprits"]), (124, "deadlock", [0, 1]))

    def test_a_failing_on_finding_command_changes_nothing(self) -> None:
        job = self.run_here(["crash.c", "segv"], "--on-finding", "exit 9")
        self.assertEqual(job.status, 128 + signal.SIGSEGV, job)

    @on_stacks()
    def test_paths_with_spaces_and_accents(self, stack: Stack) -> None:
        folder = self.work / "répertoire d'essai"
        (folder / "tapes à moi").mkdir(parents=True)
        program = shutil.copy(stack.compile("crash.c"), folder / "mon programme")
        recording = folder / "résultat n° 1"
        job = self.execute([RANKTAPE, "run", "-o", recording, "--", *stack.launch(2, program, "segv")],
                           recording=recording, env={"RANKTAPE_TMPDIR": folder / "tapes à moi"})
        self.assert_points_at(self.assert_diagnosed(job, "crash", "signal", [1]), "crash.c", "segv")
        self.assertEqual(Path(job.stack_of(1)[0]["module"]).name, "mon programme")
        self.assertIn(recording.name, job.stderr)
        self.assert_nothing_left(job)

    @on_stacks()
    def test_ranktape_in_a_path_with_spaces(self, stack: Stack) -> None:
        prefix = self.work / "mes outils"
        for part in ("bin/ranktape", "lib/libranktape.so"):
            (prefix / part).parent.mkdir(parents=True)
            shutil.copy(RANKTAPE.parent.parent / part, prefix / part)
        self.assert_healthy(self.execute([prefix / "bin/ranktape", "run", "-o", "recording", "--",
                                          *stack.launch(2, stack.compile("hello.c"))]))


class TapeSize(JobTest):
    def check_size(self, stack: Stack, least: int, most: int, *options: Word, **variables: Word) -> None:
        open_gate = self.make_gate()
        job = self.start_recorded(stack.launch(2, stack.compile("chatter.c")), *options, env=variables)
        for stop in (1, 2):
            job.await_stdout("at the gate", stop)
            sizes = [tape.stat().st_size for tape in job.path("/dev/shm").glob("ranktape-*/*.tape")]
            self.assertEqual([least < size <= most for size in sizes], [True, True], sizes)
            open_gate()
        self.assert_healthy(job.finish())
        self.assertLessEqual(sum(file.stat().st_size for file in job.recording.iterdir()), 2 * most)
        events = job.timeline("--rank", 0)
        self.assertIn("process.start", {event["event"] for event in events})  # rare events outlast the messages
        self.assertEqual([event["call"] for event in events if event["event"] == "call.begin"][-1], "MPI_Finalize")

    @on_stacks()
    def test_4_mib_by_default_however_many_events(self, stack: Stack) -> None:
        self.check_size(stack, MIB, 4 * MIB)

    @on_stacks()
    def test_the_option_sets_it(self, stack: Stack) -> None:
        self.check_size(stack, MIB // 2, MIB, "--tape-size", "1M")

    @on_stacks()
    def test_the_variable_sets_it(self, stack: Stack) -> None:
        self.check_size(stack, 0, MIB // 2, RANKTAPE_TAPE_SIZE="512K")


if __name__ == "__main__":
    main()
