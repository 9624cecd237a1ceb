"""Tests that are a shell script on one isolated host, where the script also looks at what /dev/shm holds."""

from cluster import line
from harness import RANKTAPE, Job, JobTest
from stacks import STACKS, Word

STACK = STACKS["mpich"]  # for what does not depend on the stack; it starts fastest
TAPES = "/dev/shm/$(grep -oE 'ranktape-[0-9]+-[0-9a-f]{16}' recording/job.json)"
# Without `run`, nothing waits for the watcher, which saves the tapes after the job has ended.
UNTIL_SAVED = "while pgrep -x ranktape -r R,S,D >/dev/null; do sleep 0.02; done"


def launch(ranks: int, source: str, *arguments: Word) -> str:
    return line(*STACK.launch(ranks, STACK.compile(source), *arguments))


def run(script: str, *options: Word) -> str:
    return line(RANKTAPE, "run", "-o", "recording", *options, "--", "sh", "-c", script)


def collect(*launcher: Word) -> str:
    return line(RANKTAPE, "collect", "recording", "--", *launcher)


class ScriptTest(JobTest):
    def script(self, text: str) -> Job:
        return self.execute(["bash", "-c", text])
