"""Builds and runs one tricky program, and looks for a false proof or a changed status."""

from __future__ import annotations

import shutil
import threading
from pathlib import Path

from job import run_job
from score import row
from stacks import HERE, INTERPRETER, Stack
from trial import HANG_STATUS, TRICKY, BadReport, Result, Setup, describe, describe_status, read_report
from tricky import Build, TrickyProgram, generate_tricky

SOURCES = HERE / "tricky_interpreter"
FALSE_PROOF = "false proof"

compiling = threading.Lock()


def compile_objects(stack: Stack, directory: Path) -> list[Path]:
    if not directory.exists():
        directory.mkdir(parents=True)
        sources = [path for path in SOURCES.glob("*.c*") if path.name != "tool.c"]
        stack.run_compiler(directory, "-c", "-fPIC", "-fexceptions", HERE / "calls.c", *sources)
    return sorted(directory.glob("*.o"))


def executable_for(stack: Stack, build: Build, top: Path) -> Path:
    directory = top / stack.library / f"tricky-{build.tool}-{build.swaps_comm:d}{build.in_library:d}"
    with compiling:
        if not directory.exists():
            parts: list[str | Path] = [*compile_objects(stack, top / stack.library / "objects"), "-lstdc++"]
            directory.mkdir()
            if build.in_library:
                stack.run_compiler(directory, "-shared", "-o", "libinterpreter.so", *parts)
                parts = [directory / "libinterpreter.so"]
            tool: list[str | Path] = [SOURCES / "tool.c"]
            tool += ["-DSWAPS_COMM"] if build.swaps_comm else []
            tool += ["-DLOOKS_UP"] if build.tool == "hidden" else []
            if build.tool == "built_in":
                parts += ["-rdynamic", *tool]
            elif build.tool:
                stack.run_compiler(directory, "-shared", "-fPIC", "-o", "libtool.so", *tool)
                parts.append(directory / "libtool.so")
            stack.run_compiler(directory, "-o", INTERPRETER, "-Wl,--no-as-needed", *parts)
    return directory / INTERPRETER


def judge(setup: Setup, stack: Stack, tricky: TrickyProgram, work: Path) -> str:
    ranks, executable = tricky.program.ranks, executable_for(stack, tricky.build, setup.directory)
    command = [*stack.launcher, "-n", str(ranks), str(executable), str(work), *tricky.arguments]
    if setup.ranktape:
        options = ["-o", str(work / "recording"), "--on-hang", "kill"]
        command = [str(setup.ranktape), "run", *options, "--", *command]
    status = run_job(command, ranks, work, "run.log", may_hang=False)
    if status not in (0, HANG_STATUS) or not setup.ranktape:
        return "" if status == 0 else f"the job {describe_status(status)}"
    outcome, findings = read_report(setup.ranktape, work)
    for finding in findings:
        # The one defect that these programs have on purpose
        if finding["severity"] == "warning" and "with 10 bytes" in finding["summary"] and "Uneven_bcast" in str(tricky.program):
            continue
        # Only a proof ends a job, even if the last snapshot no longer shows it.
        if finding["confidence"] == "proven" or (status == HANG_STATUS and finding["severity"] == "error"):
            return f"{FALSE_PROOF}: {describe(finding)}"
        if finding["severity"] == "error":
            return f"false alarm: {describe(finding)}"
    return "" if (status, outcome) == (0, "healthy") else f"status {status}, outcome {outcome}"


def hunt(setup: Setup, stack: Stack, seed: int) -> Result:
    tricky = generate_tricky(seed, stack.library)
    result = Result(seed, stack.name, TRICKY, tricky.theme)
    work = setup.directory / f"{TRICKY}-{seed}"
    work.mkdir()
    tricky.program.write(work)
    heading = f"{tricky.theme}: {tricky.build} {tricky.arguments}"
    (work / "program.txt").write_text(f"{heading}\n{tricky.program}\n")
    try:
        result.fault = judge(setup, stack, tricky, work)
    except BadReport as error:
        result.fault = str(error)
    if not (result.fault or setup.keep_all):
        shutil.rmtree(work, ignore_errors=True)
    return result


def hunt_table(results: list[Result]) -> str:
    def line(label: str, some: list[Result]) -> str:
        proofs = sum(result.fault.startswith(FALSE_PROOF) for result in some)
        return row(label, (len(some), sum(not result.fault for result in some), proofs))

    lines = [row("slow phase in", (TRICKY, "passed", "proven"))]
    for field in ("defect", "stack"):
        for label in sorted({getattr(result, field) for result in results}):
            lines.append(line(label, [result for result in results if getattr(result, field) == label]))
        lines.append("")
    return "\n".join([*lines, line("all", results), ""])
