"""Names, files and lines of frames."""

import re
import shutil
import subprocess
from pathlib import Path

from harness import Job, JobTest, Json, main, on_stacks
from stacks import Stack, Word, line_of, source_of


def tool(*command: Word) -> str:
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout


def lines_in(frames: list[Json], program: Path) -> set[int]:
    return {frame["line"] for frame in frames if Path(frame["module"]).name == program.name}


class Symbols(JobTest):
    def own_copy(self, stack: Stack, *flags: Word) -> Path:
        return Path(shutil.copy(stack.compile("crash.c", *flags), self.work / "app"))

    def crash(self, stack: Stack, program: Path) -> Job:
        job = self.record(stack.launch(2, program, "segv"))
        self.assert_diagnosed(job, "crash", "signal", [1])
        return job

    def check_rebuilt(self, stack: Stack, *flags: Word) -> None:
        program = self.own_copy(stack, *flags)
        job = self.crash(stack, program)
        true_lines = lines_in(job.stack_of(1), program)
        self.assertIn(line_of("crash.c", "segv"), true_lines)

        source = self.work / "crash.c"
        source.write_text("\n" * 1000 + source_of("crash.c").read_text() + "int added_since = 1;\n")
        tool(stack.tool("mpicc"), "-g", "-pthread", f"-I{source_of('crash.c').parent}", *flags, source, "-o", program)
        self.assertLessEqual(lines_in(job.stack_of(1), program), true_lines | {0})
        self.assertLessEqual({place["line"] for place in job.first_error()["where"]}, true_lines | {0})
        self.assertTrue([note for note in job.report()["notes"] if str(program) in note], job.report()["notes"])
        self.assertRegex(job.text_report(), "rebuilt|changed")

    @on_stacks()
    def test_inlined_and_demangled(self, stack: Stack) -> None:
        frames = self.record(stack.launch(2, stack.compile("inlined.cpp", "-O2"))).stack_of(1)[:3]
        for frame, function, marker in zip(frames, ("store", "solver::Grid<double>::fill", "main"),
                                           ("store", "fill", "main"), strict=True):
            self.assertIn(function, frame["function"])
            self.assertNotIn("_ZN", frame["function"])
            self.assert_has_place([frame], "inlined.cpp", marker)

    @on_stacks()
    def test_separate_debug_file_by_build_id(self, stack: Stack) -> None:
        program = self.own_copy(stack, "-Wl,--build-id")
        build_id = re.findall(r"Build ID: (\w+)", tool("readelf", "--notes", program))[0]
        debug_file = self.work / "debug" / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
        debug_file.parent.mkdir(parents=True)
        tool("objcopy", "--only-keep-debug", program, debug_file)
        tool("strip", program)
        job = self.crash(stack, program)

        top = job.stack_of(1)[0]
        self.assertEqual((top["function"], top["file"], top["line"], Path(top["module"]).name), ("", "", 0, "app"))
        top = job.stack_of(1, "--debug-dir", self.work / "debug")[0]
        self.assertEqual(top["function"], "write_wildly")
        self.assert_has_place([top], "crash.c", "segv")

    @on_stacks("ompi4", "mpich")
    def test_a_rebuilt_binary_gives_no_wrong_lines(self, stack: Stack) -> None:
        self.check_rebuilt(stack, "-Wl,--build-id")

    @on_stacks("ompi4", "mpich")
    def test_a_rebuilt_binary_without_build_id_gives_no_wrong_lines(self, stack: Stack) -> None:
        self.check_rebuilt(stack, "-Wl,--build-id=none")

    @on_stacks()
    def test_a_removed_binary_keeps_the_diagnosis(self, stack: Stack) -> None:
        program = self.own_copy(stack)
        job = self.crash(stack, program)
        program.unlink()
        self.assert_diagnosed(job, "crash", "signal", [1])
        self.assertTrue([note for note in job.report()["notes"] if str(program) in note], job.report()["notes"])


if __name__ == "__main__":
    main()
