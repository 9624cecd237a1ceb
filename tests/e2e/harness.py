"""Runs real jobs for the tests, each on an isolated host and within a time limit.

    class Deadlock(JobTest):
        @on_stacks()
        def test_names_the_line(self, stack: Stack) -> None:
            job = self.record(stack.launch(2, stack.compile("stuck.c")), "--on-hang", "kill")
            self.assertEqual(job.status, 124)
            self.assert_points_at(job.first_error(), "stuck.c", "recv")

    if __name__ == "__main__":
        main()

RANKTAPE_TEST_BUILD   the build directory (default: build/)
RANKTAPE_TEST_FULL=1  run every test on all its stacks, with repeats, instead of once on one of them
RANKTAPE_TEST_STACK   run every test on this stack only
OMPI5                 the prefix of Open MPI 5. Without it those tests skip, or with CI=true fail
STACKS                the folder that scripts/stacks has filled. The same holds for it
"""

from __future__ import annotations

import glob
import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from stacks import BUILD, FULL_ONLY_STACKS, FURTHER_MPI_STACKS, MPI_ENVIRONMENT, MPI_STACKS, PROGRAMS, STACKS, TESTS, Stack, Word, line_of

RANKTAPE = BUILD / "bin" / "ranktape"
LIBRARY = BUILD / "lib" / "libranktape.so"
FULL = os.environ.get("RANKTAPE_TEST_FULL") == "1"
LIMIT_S = 60.0  # only a failing test ever waits this long

Json = dict[str, Any]
Environment = Mapping[str, Word]

# Tests share the processors, so any job may be slow.
SLOWNESS_IGNORED = {"RANKTAPE_IGNORE": "shared-processor,slow-rank,slow-link,slow-transport"}
NO_SITE_FILE = {"RANKTAPE_CONFIG": "/dev/null"}


def environment(extra: Environment | None = None) -> dict[str, str]:
    own = {name: value for name, value in os.environ.items() if not name.startswith(("RANKTAPE_", "DEBUGINFOD_"))}
    return {**own, **MPI_ENVIRONMENT, **SLOWNESS_IGNORED, **NO_SITE_FILE, **{name: str(value) for name, value in (extra or {}).items()}}


def ranktape(*arguments: Word, env: Environment | None = None) -> subprocess.CompletedProcess[str]:
    """Runs a command of ranktape that starts no job."""
    return subprocess.run([RANKTAPE, *map(str, arguments)], env=environment(env), stdin=subprocess.DEVNULL,
                          capture_output=True, encoding="utf-8", timeout=LIMIT_S, check=False)


def output_of(*arguments: Word) -> str:
    done = ranktape(*arguments)
    if done.returncode != 0:
        raise AssertionError(f"{shlex.join(map(str, done.args))} exited {done.returncode}: {done.stderr}")
    return done.stdout


def report(recording: Path, *options: Word) -> Json:
    return json.loads(output_of("report", "--json", *options, recording))


def timeline(recording: Path, *options: Word) -> list[Json]:
    lines = output_of("timeline", "--format", "jsonl", *options, recording).split("\n")
    return [json.loads(line) for line in lines if line]


class Job:
    """A command on an isolated host. After finish(), `status` and what it left behind are known.

    It has no stdin unless it is given one, because MPICH's launcher fails if that is closed just as the ranks end.
    """

    def __init__(self, command: Sequence[Word], directory: Path, *, cwd: Path, recording: Path,
                 env: Environment | None = None, stdin: int = subprocess.DEVNULL, linger: bool = False,
                 limit_s: float = LIMIT_S) -> None:
        self.command = [str(word) for word in command]
        self.recording = recording
        self.status: int | None = None
        self.left_processes: list[str] = []
        self.left_tapes: list[str] = []
        self._directory = directory
        self._deadline = time.monotonic() + limit_s
        self._output = {"stdout": bytearray(), "stderr": bytearray()}
        self._open_streams = set(self._output)
        self._changed = threading.Condition()
        if linger:
            (directory / "linger").touch()
        lab = ["setpriv", "--pdeathsig", "KILL", TESTS / "lab" / "isolated",
               sys.executable, "-IS", TESTS / "lab" / "supervise", directory]
        self._process = subprocess.Popen([*lab, *self.command], cwd=cwd, stdin=stdin, stdout=subprocess.PIPE,
                                         stderr=subprocess.PIPE, env=environment({"TMPDIR": directory, **(env or {})}))
        for name in self._output:
            threading.Thread(target=self._collect, args=(name, getattr(self._process, name)), daemon=True).start()

    def __str__(self) -> str:
        return (f"\n$ {shlex.join(self.command)}\nstatus: {self.status}\n"
                f"--- stdout\n{self.stdout[-3000:]}\n--- stderr\n{self.stderr[-6000:]}")

    def _collect(self, name: str, stream: IO[bytes]) -> None:
        with stream:
            while block := os.read(stream.fileno(), 65536):
                with self._changed:
                    self._output[name] += block
                    self._changed.notify_all()
        with self._changed:
            self._open_streams.remove(name)
            self._changed.notify_all()

    def _time_left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    @property
    def stdout(self) -> str:
        return self._output["stdout"].decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self._output["stderr"].decode(errors="replace")

    def _await_output(self, name: str, pattern: str, count: int) -> list[Any]:
        def matches() -> list[Any]:
            return re.findall(pattern, getattr(self, name), re.MULTILINE)

        with self._changed:
            self._changed.wait_for(lambda: len(matches()) >= count or name not in self._open_streams, self._time_left())
        if len(matches()) < count:
            raise AssertionError(f"{name} did not show /{pattern}/ {count} time(s){self}")
        return matches()

    def await_stdout(self, pattern: str, count: int = 1) -> list[Any]:
        """Waits until the pattern has matched `count` times, and returns what re.findall does."""
        return self._await_output("stdout", pattern, count)

    def await_stderr(self, pattern: str, count: int = 1) -> list[Any]:
        return self._await_output("stderr", pattern, count)

    def await_true(self, condition: Callable[[], Any], what: str) -> Any:
        """Polls for a state that nothing announces, such as the contents of a live recording."""
        while not (value := condition()):
            if self._process.poll() is not None or self._time_left() == 0:
                raise AssertionError(f"never saw {what}{self}")
            time.sleep(0.05)
        return value

    def send(self, text: str) -> None:
        """Writes to a command that was started with stdin=PIPE."""
        assert self._process.stdin is not None
        self._process.stdin.write(text.encode())
        self._process.stdin.flush()

    def _outer_pid(self, inner: int | None) -> int:
        inner = inner or int((self._directory / "pid").read_text())
        depth = len(namespace_pids(os.getpid()))
        for pid in descendants(self._process.pid):
            if namespace_pids(pid)[depth:depth + 1] == [inner]:
                return pid
        raise AssertionError(f"process {inner} is gone{self}")

    def signal(self, number: int, pid: int | None = None) -> None:
        """Signals the command, or the process that has this pid on the isolated host."""
        os.kill(self._outer_pid(pid), number)

    def path(self, absolute: Word) -> Path:
        """A path of the isolated host, such as /dev/shm, while the command runs."""
        return Path(f"/proc/{self._outer_pid(None)}/root{absolute}")

    def finish(self) -> Job:
        """Closes stdin and waits for the command to end."""
        if self._process.stdin is not None:
            self._process.stdin.close()
        with self._changed:
            ended = self._changed.wait_for(lambda: not self._open_streams, self._time_left())
        if not ended:
            processes = ["ps", "-o", "pid,stat,wchan:20,args", "-p", ",".join(map(str, descendants(self._process.pid)))]
            state = subprocess.run(processes, capture_output=True, text=True, check=False).stdout
            state += ranktape("report", "--internals", self.recording).stdout
            self.stop()
            raise AssertionError(f"still running at the time limit{self}\n--- state\n{state[:10000]}")
        self.status = self._process.wait()
        try:
            left = json.loads((self._directory / "left.json").read_text())
        except FileNotFoundError:
            raise AssertionError(f"the isolated host did not start; it needs root or user namespaces{self}") from None
        self.left_processes, self.left_tapes = left["processes"], left["tapes"]
        return self

    def stop(self) -> None:
        """Ends the isolated host, and so everything on it."""
        self._process.kill()
        self._process.wait()
        if self._process.stdin is not None:
            self._process.stdin.close()
        with self._changed:
            self._changed.wait_for(lambda: not self._open_streams, LIMIT_S)

    def report(self, *options: Word) -> Json:
        return report(self.recording, *options)

    def text_report(self, *options: Word) -> str:
        return output_of("report", *options, self.recording)

    def timeline(self, *options: Word) -> list[Json]:
        return timeline(self.recording, *options)

    def await_calls(self, call: str, *ranks: int) -> None:
        """Waits until the live recording shows all these ranks inside the call."""

        def are_inside() -> bool:
            done = ranktape("report", "--json", self.recording)
            seen = json.loads(done.stdout)["ranks"] if done.returncode == 0 else []
            return set(ranks) <= {rank["rank"] for rank in seen if rank["call"] == call}

        self.await_true(are_inside, f"ranks {ranks} in {call}")

    def stack_of(self, rank: int, *options: Word) -> list[Json]:
        return next(entry["stack"] for entry in self.report(*options)["ranks"] if entry["rank"] == rank)

    def first_error(self) -> Json:
        errors = [finding for finding in self.report()["findings"] if finding["severity"] == "error"]
        if not errors:
            raise AssertionError(f"no finding{self}")
        return errors[0]


def first_own_place(finding: Json) -> list[Json]:
    """The first place, past a faulting frame in a library, which is there only where the library has debug information."""
    places = finding["where"]
    name = Path(places[0].get("file") or "?").name if places else "?"
    is_own = any(PROGRAMS.rglob(glob.escape(name))) or (TESTS.parent / "examples" / name).exists()
    return places[:1] if is_own else places[1:2]


def own_lines(job: Job) -> list[str]:
    """The first lines of ranktape's messages on the job's stderr."""
    return [line for line in job.stderr.splitlines() if line.startswith("ranktape:")]


def namespace_pids(pid: int) -> list[int]:
    try:
        lines = Path(f"/proc/{pid}/status").read_text(errors="replace").splitlines()
    except OSError:
        return []
    return [int(word) for line in lines if line.startswith("NSpid:") for word in line.split()[1:]]


def descendants(root: int) -> list[int]:
    children: dict[int, list[int]] = {}
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            parent = int((entry / "stat").read_bytes().rpartition(b")")[2].split()[1])
        except (OSError, IndexError):
            continue
        children.setdefault(parent, []).append(int(entry.name))
    found = [root]
    for pid in found:
        found += children.get(pid, [])
    return found[1:]


class JobTest(unittest.TestCase):
    """Gives each test an empty directory, `work`, in which its jobs run, and ends them afterwards."""

    maxDiff = None

    def setUp(self) -> None:
        self._scratch = Path(tempfile.mkdtemp(prefix="job-test-")).resolve()
        self.addCleanup(shutil.rmtree, self._scratch, ignore_errors=True)
        self.work = self._scratch / "work"
        self.work.mkdir()
        self._numbers = itertools.count()

    def skip(self, reason: str) -> None:
        if os.environ.get("CI") == "true":
            self.fail(f"CI may skip nothing: {reason}")
        self.skipTest(reason)

    def make_gate(self) -> Callable[[], object]:
        """Makes the FIFO of programs/handshake.h. Each call of the result lets one waiter pass."""
        os.mkfifo(self.work / "gate")
        gate = os.open(self.work / "gate", os.O_RDWR)
        self.addCleanup(os.close, gate)
        return lambda: os.write(gate, b"x")

    def make_terminal(self) -> tuple[int, Callable[[bytes], object]]:
        """A terminal to give a job as its stdin, and a function that types on it."""
        keyboard, terminal = os.openpty()
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)
        return terminal, lambda keys: os.write(keyboard, keys)

    def start(self, command: Sequence[Word], *, recording: Path | None = None, **settings: Any) -> Job:
        """Starts a command as it is. The settings are those of Job: env, stdin, linger and limit_s."""
        directory = Path(tempfile.mkdtemp(prefix="", dir=self._scratch))
        job = Job(command, directory, cwd=self.work, recording=recording or self.work / "recording", **settings)
        self.addCleanup(job.stop)
        return job

    def start_recorded(self, command: Sequence[Word], *options: Word, **settings: Any) -> Job:
        """Starts `ranktape run -o DIR OPTIONS -- COMMAND`, with a new DIR each time."""
        recording = self.work / f"recording-{next(self._numbers)}"
        return self.start([RANKTAPE, "run", "-o", recording, *options, "--", *command], recording=recording, **settings)

    def execute(self, command: Sequence[Word], **settings: Any) -> Job:
        return self.start(command, **settings).finish()

    def record(self, command: Sequence[Word], *options: Word, **settings: Any) -> Job:
        return self.start_recorded(command, *options, **settings).finish()

    def assert_healthy(self, job: Job) -> None:
        self.assertEqual(job.status, 0, job)
        found = job.report()
        self.assertEqual((found["outcome"], found["findings"]), ("healthy", []), job)

    def assert_diagnosed(self, job: Job, outcome: str, kind: str, culprits: list[int]) -> Json:
        """Returns the first finding."""
        finding = job.first_error()
        found = (job.report()["outcome"], finding["kind"], finding["culprits"])
        self.assertEqual(found, (outcome, kind, culprits), job)
        return finding

    def assert_nothing_left(self, job: Job) -> None:
        self.assertEqual([line for line in job.left_processes if line.split(" ")[0].endswith("ranktape")], [], job)
        self.assertEqual(job.left_tapes, [], job)

    def assert_has_place(self, places: Sequence[Json], source: Word, marker: str) -> None:
        """One of the frames or places is the line of `source` that is marked `here: MARKER`."""
        wanted = f"{Path(str(source)).name}:{line_of(source, marker)}"
        self.assertIn(wanted, [f"{Path(place['file']).name}:{place['line']}" for place in places])

    def assert_points_at(self, finding: Json, source: Word, marker: str) -> None:
        self.assert_has_place(first_own_place(finding), source, marker)


_turns = itertools.count()


def on_stacks(*names: str, repeats: int = 1) -> Callable[[Callable[[Any, Stack], None]], Any]:
    """Makes a test of a method that takes a Stack. No names mean all stacks of MPI.

    By default the test runs once, and tests take the stacks in turn. The full suite runs it `repeats` times on
    each. Every run is a test of its own, named like test_x_on_ompi4_ucx.
    """
    candidates = list(names or MPI_STACKS)
    turn = next(_turns)
    if only := os.environ.get("RANKTAPE_TEST_STACK"):
        chosen = [STACKS[only].name] if only in candidates or (not names and only in FURTHER_MPI_STACKS) else []
    else:
        usual = [name for name in candidates if name not in FULL_ONLY_STACKS]
        chosen = candidates if FULL else usual[turn % max(len(usual), 1):][:1]
    return lambda method: _StackTests(method, [STACKS[name] for name in chosen], repeats if FULL else 1)


class _StackTests:
    def __init__(self, method: Callable[[Any, Stack], None], stacks: list[Stack], repeats: int) -> None:
        self._method, self._stacks, self._repeats = method, stacks, repeats

    def __set_name__(self, owner: type, name: str) -> None:
        delattr(owner, name)
        for stack, repeat in itertools.product(self._stacks, range(self._repeats)):
            suffix = stack.name.replace("-", "_") + (f"_{repeat + 1}" if repeat else "")
            setattr(owner, f"{name}_on_{suffix}", self._bound_to(stack))

    def _bound_to(self, stack: Stack) -> Callable[[JobTest], None]:
        def test(case: JobTest) -> None:
            if stack.why_missing:
                case.skip(stack.why_missing)
            self._method(case, stack)

        return test


def main() -> None:
    unittest.main(verbosity=2)
