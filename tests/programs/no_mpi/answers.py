"""Ranks that make no recorded call."""

import socket
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from harness import Job, Json
from scenarios import EAGER_KILL, HEALTHY, Answer, Scenario, ScenarioTest, failure, likely
from stacks import FURTHER, Stack, Word, compile_plain

# PyTorch looks up the name of its own address.
WITH_OWN_NAME = ("unshare", "--mount", "sh", "-c", f"""printf '127.0.0.1 localhost {socket.gethostname()}
::ffff:127.0.0.1 localhost\n' >hosts && mount --bind hosts /etc/hosts && exec "$@" """, "sh")
IN_SCRIPT = ("sh", "-c", 'grep -q nothing /dev/null; "$@"; status=$?; date >/dev/null; exit $status', "sh")


def has_ranks(count: int) -> Callable[[ScenarioTest, Job, Json], None]:
    return lambda test, job, report: test.assertEqual([rank["rank"] for rank in report["ranks"]], list(range(count)), job)


def plain(what: str, answer: Answer, wrapper: Sequence[str] = ()) -> Scenario:
    return Scenario("lone_rank.c", 3, answer, ["mpich"], variant=what, check=has_ranks(3),
                    launch=lambda stack, _: stack.launch(3, *wrapper, compile_plain("lone_rank.c"), what))


def torchrun(what: str, answer: Answer) -> Scenario:
    def launch(_: Stack, program: Path) -> Sequence[Word]:
        return [*WITH_OWN_NAME, f"{FURTHER}/torch/bin/python", "-m", "torch.distributed.run", "--nproc-per-node", 3,
                "--master-addr", "127.0.0.1", "--local-addr", "127.0.0.1", program, what]

    return Scenario("train.py", 3, answer, ["torch"], variant=what, launch=launch, check=has_ranks(3),
                    env={"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"})


GUESSED = {"culprit_confidence": "likely", "blame": None}
FULL_ONLY = [
    torchrun("none", HEALTHY),
    torchrun("starve", replace(likely("rank-outside", {2}, victims={0, 1}, mentions=["ranks 0,1 wait in all_reduce"], **GUESSED),
                               options=["--on-hang", "kill", "--hang-after", "5s"])),
    torchrun("crash", failure("crash", "signal", {2}, where=["crash"], culprit_confidence=None, blame=None)),
    torchrun("kill", failure("crash error", "rank-killed", {2}, where=[], culprit_confidence=None, blame=None)),
]

SCENARIOS = [
    plain("delegate", Answer(["healthy"], EAGER_KILL), IN_SCRIPT),
    plain("nap", Answer(["healthy"], ["--on-hang", "kill", "--hang-after", "1s"])),
    plain("crash", replace(failure("crash", "signal", {1}, where=["crash"]), options=EAGER_KILL), IN_SCRIPT),
    plain("sleep", likely("stall", {1}, victims={0, 2}, mentions=["no rank has used the processor", "asleep in read"], **GUESSED)),
]
