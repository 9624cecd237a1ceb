"""A `ranktape run` inside the command of another."""

import shutil
from pathlib import Path

from cluster import line
from harness import RANKTAPE, main, on_stacks, own_lines, report
from shell import ScriptTest, launch, run
from stacks import Stack

INNER = line(RANKTAPE, "run", "--")


class Nested(ScriptTest):
    def inner_recordings(self) -> list[Path]:
        return list(self.work.glob("ranktape-*"))

    def test_a_healthy_job(self) -> None:
        job = self.script(f"{INNER} {INNER} {launch(2, 'hello.c')}")
        self.assertEqual((job.status, job.stdout, list(self.work.iterdir())), (0, "sum 1\n", []), job)
        self.assertEqual(own_lines(job), ["ranktape: the command has a `ranktape run` of its own, which recorded the job."])
        self.assert_nothing_left(job)

    @on_stacks()
    def test_the_outer_options_end_a_hang(self, stack: Stack) -> None:
        job = self.script(run(f"{INNER} {line(*stack.launch(2, stack.compile('deadlock.c')))}", "--on-hang", "kill", "--on-finding", "echo found"))
        self.assertEqual((job.status, job.stderr.count("ranktape: HANG"), job.stderr.splitlines().count("found")), (124, 1, 1), job)
        self.assertEqual([report(path)["outcome"] for path in self.inner_recordings()], ["hang"])
        self.assert_nothing_left(job)

    def test_each_records_its_own_jobs(self) -> None:
        job = self.script(run(f"RANKTAPE_DIR=inner {INNER} {launch(3, 'hello.c')}; {launch(2, 'hello.c')}"))
        self.assert_healthy(job)
        self.assertEqual([len(report(self.work / name)["ranks"]) for name in ("inner", "recording")], [3, 2])

    def test_only_the_outer_repeats(self) -> None:
        self.assertEqual(self.script(f"RANKTAPE_REPEAT=2 {INNER} {INNER} echo ran").stdout, "ran\n" * 2)

    def test_another_installation_brings_no_second_recorder(self) -> None:
        for folder in ("bin", "lib"):
            shutil.copytree(RANKTAPE.parent.parent / folder, self.work / folder)
        job = self.script(f"LD_PRELOAD=libm.so.6 {INNER} bin/ranktape run -- printenv LD_PRELOAD")
        self.assertEqual(job.stdout, f"{self.work}/lib/libranktape.so:libm.so.6\n", job)


if __name__ == "__main__":
    main()
