"""Bad input gives a clear message, and never a wrong answer."""

import json
import os
import random
import shutil
from pathlib import Path

from harness import FULL, RANKTAPE, Job, JobTest, main, on_stacks, output_of, own_lines, ranktape
from stacks import STACKS, Stack, Word, compile_plain

ANY_STACK = STACKS["ompi4"]  # for what does not depend on the stack
READERS = (["report"], ["report", "--json"], ["timeline"], ["timeline", "--format", "jsonl"])


def contents(directory: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in directory.iterdir()}


class BeforeTheJob(JobTest):
    def assert_refused(self, job: Job, status: int, mention: Word) -> None:
        self.assertEqual((job.status, job.stdout), (status, ""), job)
        self.assertIn(str(mention), job.stderr)

    def run_echo(self, *options: Word, **variables: Word) -> Job:
        return self.execute([RANKTAPE, "run", *options, "--", "echo", "started"], env=variables)

    def test_no_command(self) -> None:
        for arguments in ([], ["--"]):
            job = self.execute([RANKTAPE, "run", *arguments])
            self.assertEqual(job.status, 125, job)
            self.assertRegex(job.stderr, "(?i)command|CMD")

    def test_a_command_that_is_not_there(self) -> None:
        self.assert_refused(self.record(["no-such-launcher"]), 127, "no-such-launcher")
        self.assertEqual(list(self.work.iterdir()), [])

    def test_a_command_that_cannot_be_executed(self) -> None:
        (self.work / "notes").touch()
        self.assert_refused(self.record(["./notes"]), 126, "notes")

    def test_bad_values(self) -> None:
        cases = [("hang-after", "soon"), ("hang-after", "10x"), ("on-hang", "panic"), ("keep", "some"),
                 ("repeat", "0"), ("tape-size", "1K"), ("tape-size", "big"), ("stack-signal", "NOSUCH"),
                 ("stack-signal", "KILL")]
        for option, value in cases:
            with self.subTest(option=option, value=value):
                self.assert_refused(self.run_echo(f"--{option}", value), 125, value)
                variable = "RANKTAPE_" + option.upper().replace("-", "_")
                self.assert_refused(self.run_echo(**{variable: value}), 125, value)
        self.assert_refused(self.run_echo("--no-such-option"), 125, "--no-such-option")
        self.assertEqual(list(self.work.iterdir()), [])

    def test_an_unwritable_directory(self) -> None:
        # Permissions would not stop root.
        (self.work / "sealed").mkdir()
        for directory in ("sealed", "sealed/below"):
            job = self.execute(["sh", "-c", 'mount -t tmpfs -o ro tmpfs sealed && exec "$@"', "sh",
                                RANKTAPE, "run", "-o", directory, "--", "echo", "started"])
            self.assert_refused(job, 125, directory)

    def test_a_file_in_place_of_the_directory(self) -> None:
        (self.work / "thesis").write_text("only copy")
        self.assert_refused(self.run_echo("-o", "thesis"), 125, "thesis")
        self.assertEqual(contents(self.work), {"thesis": b"only copy"})

    def test_a_directory_that_holds_a_recording(self) -> None:
        recording = self.record(ANY_STACK.launch(2, ANY_STACK.compile("hello.c"))).recording
        before = contents(recording)
        self.assert_refused(self.run_echo("-o", recording), 125, recording.name)
        self.assertEqual(contents(recording), before)


class FirstSteps(JobTest):
    def test_a_wrong_command_or_a_stray_word(self) -> None:
        for words, message in ((["mpirun", "-n", 2], 'no command "mpirun".*ranktape run'), (["collect", ".", "srun", "-N2"], "srun -N2. Put --")):
            done = ranktape(*words)
            self.assertEqual(done.returncode, 2)
            self.assertRegex(done.stderr, message)

    def test_run_behind_the_launcher(self) -> None:
        job = self.execute(ANY_STACK.launch(2, RANKTAPE, "run", "--", ANY_STACK.compile("hello.c")))
        self.assertEqual((job.status, job.stderr.count("Put it in front of the launcher")), (0, 2), job)

    def test_a_program_without_lines(self) -> None:
        for options, is_told in ((["-g0"], True), ([], False)):
            job = self.record(ANY_STACK.launch(2, ANY_STACK.compile("crash.c", *options), "segv"))
            self.assertEqual("Compile with -g" in job.stderr, is_told, job)


class NothingRecorded(JobTest):
    def assert_unknown(self, job: Job) -> None:
        self.assertEqual((job.status, len(own_lines(job))), (0, 1), job)
        self.assertNotIn("healthy", job.stderr + job.text_report())
        found = job.report()
        self.assertEqual(found["outcome"], "unknown")
        self.assertTrue(found["notes"])
        self.assert_nothing_left(job)

    def test_a_job_without_mpi(self) -> None:
        job = self.record(["true"])
        self.assert_unknown(job)
        self.assertIn("nothing was recorded", job.stderr)

    @on_stacks()
    def test_a_static_binary(self, stack: Stack) -> None:
        job = self.record(stack.launch(2, compile_plain("no_mpi.c", "-static")))
        self.assert_unknown(job)
        self.assertRegex(job.stderr, "nothing was recorded.*static")

    @on_stacks()
    def test_no_room_for_the_tape(self, stack: Stack) -> None:
        (self.work / "small").mkdir()
        job = self.execute(["sh", "-c", 'mount -t tmpfs -o size=256k tmpfs small && exec "$@"', "sh",
                            RANKTAPE, "run", "-o", "recording", "--", *stack.launch(3, stack.compile("hello.c"))],
                           env={"RANKTAPE_TMPDIR": self.work / "small"})
        self.assertEqual(job.stdout, "sum 3\n")
        self.assert_unknown(job)
        self.assertIn("no room", job.stderr)

    @on_stacks()
    def test_a_job_with_an_unrecorded_rank_is_not_called_healthy(self, stack: Stack) -> None:
        program = stack.compile("hello.c")
        job = self.record([*stack.launch(1, program), ":", "-n", 1, "env", "RANKTAPE_DISABLE=1", program])
        found = job.report()
        self.assertEqual((job.status, job.stdout, found["outcome"]), (0, "sum 1\n", "unknown"), job)
        self.assertRegex(" ".join(found["notes"]), r"\b1\b")


class Reading(JobTest):
    def record_crash(self) -> tuple[Job, Path]:
        job = self.record(ANY_STACK.launch(2, ANY_STACK.compile("crash.c"), "segv"))
        self.assert_diagnosed(job, "crash", "signal", [1])
        (tapes,) = job.recording.glob("*.tapes")
        return job, tapes

    def assert_damage_is_told(self, job: Job) -> None:
        for reader in READERS:
            done = ranktape(*reader, job.recording)
            self.assertIn(done.returncode, range(125), done.stderr)
            self.assertRegex(done.stdout + done.stderr, "cut|corrupt|damage", reader)
            if reader[-1] == "--json" and done.returncode == 0:
                self.assertIn(json.loads(done.stdout)["outcome"], ("crash", "unknown"))

    def test_what_is_no_recording(self) -> None:
        (self.work / "empty").mkdir()
        (self.work / "text").write_text("not a recording\n")
        for name in ("missing", "empty", "text"):
            for reader in READERS:
                done = ranktape(*reader, self.work / name)
                self.assertEqual((done.returncode in range(1, 128), done.stdout), (True, ""), done)
                self.assertIn(name, done.stderr)

    def test_a_cut_end_keeps_the_diagnosis(self) -> None:
        job, tapes = self.record_crash()
        os.truncate(tapes, tapes.stat().st_size - 500)
        self.assert_points_at(self.assert_diagnosed(job, "crash", "signal", [1]), "crash.c", "segv")
        self.assert_damage_is_told(job)

    def test_cuts_anywhere(self) -> None:
        job, tapes = self.record_crash()
        whole = tapes.read_bytes()
        for length in range(0, len(whole), len(whole) // (50 if FULL else 5)):
            with self.subTest(length=length):
                tapes.write_bytes(whole[:length])
                self.assert_damage_is_told(job)

    def test_corruption_anywhere(self) -> None:
        job, tapes = self.record_crash()
        whole = tapes.read_bytes()
        for start in range(0, len(whole) - 64, len(whole) // (50 if FULL else 5)):
            with self.subTest(start=start):
                tapes.write_bytes(whole[:start] + random.Random(start).randbytes(64) + whole[start + 64:])
                self.assert_damage_is_told(job)

    def test_a_timeline_tells_of_corrupt_events(self) -> None:
        job, tapes = self.record_crash()
        whole, count = bytearray(tapes.read_bytes()), len(job.timeline())
        whole[whole.rindex(b"RANKHOST") - 8] ^= 1  # the last events come before the closing record
        tapes.write_bytes(whole)
        done = ranktape("timeline", "--format", "jsonl", job.recording)
        self.assertEqual(done.stderr.count("is damaged"), 1, done.stderr)
        self.assertIn(done.stdout.count("\n"), range(1, count))

    def test_a_corrupt_job_file_keeps_the_diagnosis(self) -> None:
        job, _ = self.record_crash()
        (job.recording / "job.json").write_text('{"command": [')
        self.assert_diagnosed(job, "crash", "signal", [1])
        self.assertIn("job.json", " ".join(job.report()["notes"]))

    def test_a_healthy_job_whose_tapes_are_gone_is_unknown(self) -> None:
        job = self.record(ANY_STACK.launch(2, ANY_STACK.compile("hello.c")))
        (tapes,) = job.recording.glob("*.tapes")
        tapes.unlink()
        self.assertEqual(job.report()["outcome"], "unknown")

    def test_control_characters_in_the_jobs_text_are_escaped(self) -> None:
        name = os.fsdecode(b"app\x1b[31m\x07\xff")
        program = shutil.copy(ANY_STACK.compile("deadlock.c", "-s"), self.work / name)
        job = self.record(ANY_STACK.launch(2, program, "\x1b]0;title\x07"), "--on-hang", "kill")
        self.assertEqual(job.status, 124, job)
        for text in (job.stderr, *(output_of(*reader, job.recording) for reader in READERS)):
            self.assertIn("[31m", text)
            self.assertNotRegex(text, "[\x1b\x07]")


if __name__ == "__main__":
    main()
