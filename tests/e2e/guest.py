"""Runs jobs on soft-RoCE or another processor, all in one boot of a virtual machine. Their recordings are then read from outside."""

from __future__ import annotations

import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness import Job, environment
from stacks import MPI_ENVIRONMENT, TESTS, Stack, Word, compile_plain

JOB_LIMIT_S = 150  # the machine is emulated
SETTINGS = {**MPI_ENVIRONMENT, "UCX_UD_VERBS_ETH_DGID_CHECK": "n", "RANKTAPE_TAPE_SIZE": "2M"}


class SoftRoce(Stack):
    """For programs that call libibverbs themselves, and need no launcher."""

    def compile(self, source: Word, *flags: Word, name: str | None = None) -> Path:
        return compile_plain(source, *flags, name=name)

    def launch(self, ranks: int, *command: Word) -> list[Word]:
        return list(command)


SOFT_ROCE = SoftRoce("rxe", mpi="", options="")


class GuestJob(Job):
    """A job that has ended, in a directory of its own."""

    def __init__(self, command: Sequence[Word], directory: Path) -> None:
        self.command = [str(word) for word in command]
        self.recording = directory / "recording"
        self.status = int((directory / "status").read_text())
        self._output = {name: bytearray((directory / name).read_bytes()) for name in ("stdout", "stderr")}


def run_in_guest(work: Path, commands: Mapping[str, Sequence[Word]], machine: Sequence[Word] = (TESTS / "lab" / "with-rxe",)) -> dict[str, Job]:
    lines = []
    for name, command in commands.items():
        (work / name).mkdir()
        lines.append(f"(cd {name}; timeout -k 5 {JOB_LIMIT_S} {shlex.join(map(str, command))} >stdout 2>stderr; echo $? >status)")
    # libc's debug information would take longer to unpack than the jobs take.
    script = "\n".join(["mount -t tmpfs none /usr/lib/debug 2>/dev/null", *lines])
    done = subprocess.run([*machine, "env", *(f"{name}={value}" for name, value in SETTINGS.items()), "sh", "-c", script],
                          cwd=work, env=environment({"RXE_TIMEOUT": 1500, "GUEST_TIMEOUT": 1500}), stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise AssertionError(f"the guest failed with {done.returncode}: {done.stderr}")
    return {name: GuestJob(command, work / name) for name, command in commands.items()}
