"""`ranktape diff` puts the change first, among all that differs between any two real runs."""

import json
from pathlib import Path

from harness import Environment, JobTest, Json, main, output_of, ranktape
from stacks import STACKS, TESTS, Word, compile_plain, line_of

STACK = STACKS["ompi4-ucx"]


class Diff(JobTest):
    def run_job(self, *options: Word, ranks: int = 2, fault: str = "none", env: Environment | None = None) -> Path:
        command = STACK.launch(ranks, "--bind-to", "none", *options, STACK.compile("parting_steps.c"), fault, 3)
        return self.record(command, "--on-hang", "kill", env=env).recording

    def differences(self, a: Path, b: Path) -> list[Json]:
        return json.loads(output_of("diff", "--json", a, b))["differences"]

    def test_like_runs_and_one_change_at_a_time(self) -> None:
        good = self.run_job()
        output_of("bundle", "-o", self.work / "again.tar.zst", self.run_job())
        self.assertEqual(output_of("diff", good, self.work / "again.tar.zst"), "no difference\n")
        self.assertEqual(self.differences(good, self.run_job(env={"UCX_TLS": "posix,self"}))[0],
                         {"topic": "variable", "name": "UCX_TLS", "a": "", "b": "posix,self"})
        bound = self.differences(good, self.run_job("taskset", "-c", 0))
        self.assertEqual((bound[0]["topic"], bound[0]["b"]), ("placement", "0"), bound)
        self.assertEqual(self.differences(good, self.run_job(ranks=3)),
                         [{"topic": "placement", "name": "ranks", "a": "2 on 1 host", "b": "3 on 1 host"}])
        parted = self.differences(good, self.run_job(fault="extra"))
        self.assertEqual([one["topic"] for one in parted][:2], ["command", "calls"])
        self.assertEqual(parted[1]["b"], f"MPI_Allreduce (parting_steps.c:{line_of('parting_steps.c', 'extra')})")

    def test_another_mpi_and_a_setting_that_only_sounds_secret(self) -> None:
        ours = self.run_job(env={"UCX_IB_PKEY": "auto", "UCX_API_KEY": "hidden"})
        theirs = self.record(STACKS["mpich"].launch(2, STACKS["mpich"].compile("hello.c"))).recording
        topics = {one["name"]: one["topic"] for one in self.differences(ours, theirs)}
        self.assertEqual([topics.get(name) for name in ("libmpi.so", "libmpich.so", "UCX_IB_PKEY", "UCX_API_KEY")], ["library", "library", "variable", None])

    def test_a_swapped_library_comes_first(self) -> None:
        builds = [compile_plain("library_plugin.c", "-shared", "-fPIC", *flags, name="libswapped.so") for flags in ([], ["-O2"])]
        first = self.differences(*(self.run_job("sh", "-c", f'LD_PRELOAD=$LD_PRELOAD:{build} exec "$@"', "sh") for build in builds))[0]
        self.assertEqual((first["topic"], first["name"]), ("library", "libswapped.so"))
        self.assertIn(str(builds[1]), first["b"])

    def test_the_first_format_and_bad_input(self) -> None:
        old = next((TESTS / "samples").rglob("*.tar.zst"))
        self.assertEqual(self.differences(old, old), [])
        for arguments, status, words in [([old], 2, "PATH"), ([old, self.work / "none"], 1, "none")]:
            done = ranktape("diff", *arguments)
            self.assertEqual((done.returncode, words in done.stderr), (status, True), done.stderr)


if __name__ == "__main__":
    main()
