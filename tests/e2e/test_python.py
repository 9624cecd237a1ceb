"""Python's frames, lines and exceptions, on each version. The findings about programs of mpi4py are in programs/python/answers.py."""

import json
import re
import shlex
from pathlib import Path
from subprocess import PIPE

from harness import FULL, RANKTAPE, Job, JobTest, Json, main, report
from pythons import SYSTEM_PYTHON, conda_python, on_pythons
from stacks import Word, compile_plain, line_of, source_of

AS_RANK = ["env", "PMI_RANK=0", "PMI_SIZE=1"]
RAISING = "raised_alone.py"
PARKED = source_of("parked_threads.py")


def stacks_of(found: Json) -> list[list[Json]]:
    rank, = found["ranks"]
    return [rank["stack"], *(thread["stack"] for thread in rank["other_threads"])]


def as_faulthandler(stack: list[Json]) -> list[str]:
    lines = [f'File "{frame["file"]}", line {frame["line"]} in {frame["function"]}' for frame in stack if frame["python"]]
    return [line.encode("ascii", "backslashreplace").decode() for line in lines]


class Frames(JobTest):
    def look_at(self, *command: Word, tool: str = f"{RANKTAPE} attach --json --samples 1 $pid >found") -> str:
        """Runs `tool` once the command has parked, and gives the command's output."""
        script = f"mkfifo hold; {shlex.join(map(str, [*AS_RANK, *command]))} <>hold & read -r pid; {tool}"
        job = self.start(["sh", "-c", script], stdin=PIPE)
        pid, = job.await_stdout(r"parked as (\d+)")
        job.send(f"{pid}\n")
        self.assertEqual(job.finish().status, 0, job)
        return job.stdout

    def found(self) -> Json:
        return json.loads((self.work / "found").read_text())

    def assert_equal_to_faulthandler(self, found: Json, output: str) -> None:
        dumps = [re.findall(r"File .*", thread) for thread in output.split("most recent call first")[1:]]
        stacks = [as_faulthandler(stack) for stack in stacks_of(found)]
        # Since 3.13, faulthandler gives up at the step that the interpreter runs after a specialized __init__.
        for dump in dumps:
            if dump[-1].startswith('File "__init__"'):
                whole, = [stack for stack in stacks if stack[:3] == dump[:-1]]
                self.assertEqual([line.split()[-1] for line in whole[3:]], ["constructor", "run", "_bootstrap_inner", "_bootstrap"])
                dump[:] = whole
        self.assertEqual(len(dumps), 8, output)
        self.assertEqual(sorted(stacks), sorted(dumps))
        self.assertEqual([note for note in found["notes"] if "Python" in note], [])

    def assert_merged(self, found: Json) -> None:
        """libc's frames lie between those of Python, and the interpreter's are gone."""
        stack, = [stack for stack in stacks_of(found) if "under_c" in [frame["function"] for frame in stack]]
        kinds = [frame["function"] if frame["python"] else Path(frame["module"]).name.split(".")[0] for frame in stack]
        self.assertRegex(" ".join(kinds), r"^(libc )+park compare (_ctypes |libffi )+(libc )+(_ctypes |libffi )+under_c run ")
        self.assertNotRegex(" ".join(kinds), "python")

    def check(self, python: Word) -> None:
        output = self.look_at(python, "-B", PARKED)
        self.assert_equal_to_faulthandler(self.found(), output)
        self.assert_merged(self.found())

    @on_pythons
    def test_stacks_equal_faulthandlers(self, python: Word) -> None:
        self.check(python)

    def test_with_libpython(self) -> None:
        version = Path(SYSTEM_PYTHON).resolve().name
        self.check(compile_plain("python_host.c", f"-l:lib{version}.so.1", name="python3"))

    @on_pythons
    def test_in_a_core(self, python: Word) -> None:
        output = self.look_at(python, "-B", PARKED, tool="gcore -o dump $pid >/dev/null 2>&1")
        found = report(*self.work.glob("dump.*"))
        self.assert_equal_to_faulthandler(found, output)
        self.assert_merged(found)

    def assert_native_with_note(self, pattern: str) -> None:
        frames = [frame for stack in stacks_of(self.found()) for frame in stack]
        self.assertIn("PyEval_EvalCode", [frame["function"] for frame in frames])
        self.assertEqual([frame for frame in frames if frame["python"]], [])
        self.assertRegex(" ".join(self.found()["notes"]), pattern)

    def test_an_unknown_version_gives_native_frames_and_a_note(self) -> None:
        self.look_at(compile_plain("future_python.c", "-rdynamic"))
        self.assert_native_with_note("frames of Python 3.99 are not understood")

    if FULL:

        def test_so_does_a_free_threaded_build(self) -> None:
            self.look_at(conda_python(self, "3.14t"), "-B", PARKED)
            self.assert_native_with_note("frames of this build of Python 3.14 are not understood")


class Lines(JobTest):
    @on_pythons
    def test_each_collective_has_its_own(self, python: Word) -> None:
        source = "python_lines.py"
        job = self.record([python, "-B", source_of(source)])
        calls = [event for event in job.timeline() if (event["event"], event.get("call")) == ("call.begin", "MPI_Barrier")]
        turn = [(source, line_of(source, marker)) for marker in ("meet", "generator", "generator", "constructor")]
        self.assertEqual([(Path(call["file"]).name, call["line"]) for call in calls], [*turn, ("first", 1), ("second", 1)] * 100)


class Exceptions(JobTest):
    def run_script(self, python: Word, way: str) -> Job:
        """Its status and output must be those that it has without ranktape."""
        command = [*AS_RANK, python, "-B", "-X", "dev", source_of(RAISING), way]
        bare, job = self.start(command), self.start_recorded(command)
        self.assertEqual((job.finish().status, job.stdout), (bare.finish().status, bare.stdout), job)
        self.assertEqual(job.stderr.partition("ranktape:")[0], bare.stderr)
        return job

    @on_pythons
    def test_type_message_and_traceback(self, python: Word) -> None:
        job = self.run_script(python, "chained")
        finding = self.assert_diagnosed(job, "error", "exception", [0])
        self.assert_points_at(finding, RAISING, "cause")
        self.assertRegex(finding["summary"], r"uncaught Unstable in recurse \(\S+\): la résolution a échoué: 200\x1b\[2J é+\.\.\.$")
        evidence = "\n".join(finding["evidence"])
        self.assertRegex(evidence, rf"traceback: <module> \S+ > recurse {RAISING}:{line_of(RAISING, 'recursion')} > recurse \S+\n")
        self.assertIn(f"while handling KeyError in recurse ({RAISING}:{line_of(RAISING, 'lookup')}): 'tolerance'", evidence)
        self.assertNotIn("\x1b", job.text_report())

    def test_a_syntax_error_is_at_its_own_line(self) -> None:
        finding = self.run_script(SYSTEM_PYTHON, "syntax").first_error()
        self.assertEqual([(place["file"], place["line"]) for place in finding["where"][:2]],
                         [("/project/input.py", 3), (str(source_of(RAISING)), line_of(RAISING, "compile"))])

    def test_one_that_an_extension_prints_is_none(self) -> None:
        job = self.run_script(SYSTEM_PYTHON, "printed")
        self.assertEqual((job.stdout, job.report()["findings"]), ("hook\nat exit\n", []))


if __name__ == "__main__":
    main()
