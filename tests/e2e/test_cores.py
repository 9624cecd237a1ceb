"""Core dumps, of recorded jobs and of others, from the kernel and from gcore."""

import json
import shutil
import subprocess
from pathlib import Path

from harness import RANKTAPE, Job, JobTest, Json, main, on_stacks, output_of, ranktape
from scenarios import scenarios_of
from stacks import SHMEM_STACKS, STACKS, UCX_STACKS, Stack, Word, compile_plain, line_of

# Each rank dumps into a directory of its own.
DUMPING = ["sh", "-c", 'ulimit -c unlimited; d=rank${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-0}}; mkdir -p $d; cd $d; exec "$@"', "sh"]


def report_of(*words: Word) -> Json:
    return json.loads(output_of("report", "--json", *words))


class CoreTest(JobTest):
    def setUp(self) -> None:
        super().setUp()
        pattern = Path("/proc/sys/kernel/core_pattern").read_text().strip()
        if "/" in pattern or pattern.startswith("|"):
            self.skip(f"kernel.core_pattern sends cores elsewhere: {pattern}")

    def cores(self, job: Job) -> list[Path]:
        found = sorted(self.work.glob("rank*/*"))
        self.assertTrue(found, job)
        return found

    def assert_first(self, found: Json, kind: str, culprits: list[int]) -> Json:
        self.assertEqual([(one["kind"], one["culprits"]) for one in found["findings"][:1]], [(kind, culprits)], found["notes"])
        return found["findings"][0]


class Recorded(CoreTest):
    @on_stacks()
    def test_one_core_has_the_finding_and_the_history(self, stack: Stack) -> None:
        job = self.record(stack.launch(2, *DUMPING, stack.compile("rounds.c")), "--inject", "segv:MPI_Allreduce,rank=1,after=7")
        core, = self.cores(job)
        together = report_of(job.recording, core)
        self.assertEqual(([rank["rank"] for rank in together["ranks"]], together["findings"]), ([0, 1], job.report()["findings"]))
        shutil.rmtree(job.recording)
        finding = self.assert_first(report_of(core), "signal", [1])
        self.assert_points_at(finding, "rounds.c", "reduce")
        self.assertIn("0x0, which is a null pointer", finding["summary"])
        self.assertEqual(output_of("timeline", "--event", "call.begin", core).count("MPI_Allreduce"), 7)
        self.assertIn("signal", output_of("top", core))

    @on_stacks(*SHMEM_STACKS)
    def test_a_private_psync(self, stack: Stack) -> None:
        scenario = next(one for one in scenarios_of("shmem") if "private" in one.source and "crash" in one.answer.outcomes)
        program = stack.compile(scenario.source, *scenario.flags)
        job = self.record(stack.launch(scenario.ranks, *DUMPING, program, *scenario.arguments), env=scenario.env)
        culprit, = job.first_error()["culprits"]
        core = next(core for core in self.cores(job) if core.parent.name == f"rank{culprit}")
        self.assertIn("pSync", self.assert_first(report_of(core), "unregistered-address", [culprit])["summary"])

    def test_a_pointer_into_an_unloaded_library(self) -> None:
        stack, source = STACKS["ompi4"], "library_plugin.c"
        plugins = [compile_plain(source, "-shared", "-fPIC", "-DFIRST", "-DJOINS", name="libfirst.so"),
                   compile_plain(source, "-shared", "-fPIC", "-DJOINS", name="libsecond.so")]
        job = self.record(stack.launch(2, *DUMPING, stack.compile("library_host.c", "-rdynamic"), "unloaded-list", *plugins))
        self.assert_first(report_of(self.cores(job)[0]), "unloaded-library", [1])

    def test_gcores_of_a_hang_are_joined(self) -> None:
        stack = STACKS["mpich"]
        hook = f"gcore -o dump $({RANKTAPE} report --json $RANKTAPE_RECORDING | sed -n 's/.*\"pid\": \\(.*\\),/\\1/p') >/dev/null 2>&1; echo dumped"
        job = self.start_recorded(stack.launch(2, stack.compile("deadlock.c")), "--on-finding", hook)
        job.await_stderr("^dumped")
        job.stop()
        found = report_of(*self.work.glob("dump.*"))
        self.assert_points_at(self.assert_first(found, "deadlock", [0, 1]), "deadlock.c", "recv")
        self.assert_has_place(found["ranks"][1]["stack"], "deadlock.c", "recv")


class Unrecorded(CoreTest):
    def dump_plain(self) -> tuple[Path, Path]:
        program = Path(shutil.copy(compile_plain("plain_fault.c"), self.work / "a prögram"))
        return program, self.cores(self.execute([*DUMPING, program]))[0]

    def assert_has_lines(self, *words: Word) -> None:
        found = report_of(*words)
        finding = self.assert_first(found, "signal", [0])
        self.assert_points_at(finding, "plain_fault.c", "segv")
        self.assertIn("0x10, which is just past a null pointer", finding["summary"])
        self.assert_has_place(found["ranks"][0]["other_threads"][0]["stack"], "plain_fault.c", "pause")

    @on_stacks(*UCX_STACKS, "ompi4")
    def test_the_first_signal_is_found_under_a_handler(self, stack: Stack) -> None:
        job = self.execute(stack.launch(2, *DUMPING, stack.compile("secret.c")), env={"PLANTED": "x", "UCX_HANDLE_ERRORS": "bt"})
        finding = self.assert_first(report_of(*self.cores(job)), "signal", [1])
        self.assertEqual(finding["where"][0]["line"], line_of("secret.c", "segv"))
        self.assertIn("SIGSEGV in main", finding["summary"])
        self.assertIn("0x0, which is a null pointer", finding["summary"])

    def test_many_are_merged(self) -> None:
        program = compile_plain("plain_fault.c")
        for rank in range(3):
            job = self.execute([*DUMPING, program], env={"PMI_RANK": rank, "PMI_SIZE": 3})
        self.assertRegex(output_of("report", *self.cores(job)), r"ranks 0-2 +main plain_fault.c")

    def test_compressed_as_by_systemd(self) -> None:
        core = self.dump_plain()[1]
        subprocess.run(["zstd", "-q", "--rm", core], check=True)
        self.assert_has_lines(f"{core}.zst")

    def test_a_moved_program(self) -> None:
        program, core = self.dump_plain()
        root = self.work / "root"
        moved = root / program.relative_to("/")
        moved.parent.mkdir(parents=True)
        program.rename(moved)
        self.assertIn(f"{program} is missing", output_of("report", core))
        for option in (["--exe", moved], ["--sysroot", root], ["--debug-dir", moved.parent]):
            self.assert_has_lines(*option, core)

        build_id = subprocess.run(["readelf", "-n", moved], capture_output=True, text=True, check=True).stdout.split("Build ID: ")[1].split()[0]
        served = self.work / "server" / "buildid" / build_id
        served.mkdir(parents=True)
        moved.rename(served / "executable")
        settings = {"DEBUGINFOD_URLS": f"file://{self.work}/server", "DEBUGINFOD_CACHE_PATH": self.work / "cache"}
        self.assertIn(f"plain_fault.c:{line_of('plain_fault.c', 'segv')}", ranktape("report", core, env=settings).stdout)

    def test_a_wrong_program_is_named_and_not_used(self) -> None:
        program, core = self.dump_plain()
        other = compile_plain("plain_fault.c", "-O1")
        shutil.copy(other, program)
        text = output_of("report", "--exe", other, core)
        self.assertIn(f"{program} has been rebuilt", text)
        self.assertIn(f"{other} is not a build", text)
        self.assertNotIn("plain_fault.c:", text)

    def test_cut_short(self) -> None:
        core = self.dump_plain()[1]
        core.write_bytes(core.read_bytes()[:100_000])
        found = report_of(core)
        self.assert_points_at(self.assert_first(found, "signal", [0]), "plain_fault.c", "segv")
        self.assertIn("cut short", " ".join(found["notes"]))

    def test_a_cut_core_claims_neither_its_rank_nor_a_signal_that_a_handler_raised(self) -> None:
        stack = STACKS["ompi4"]
        core = self.cores(self.execute(stack.launch(2, *DUMPING, stack.compile("secret.c")), env={"PLANTED": "x"}))[0]
        core.write_bytes(core.read_bytes()[:3_000_000])
        finding = report_of(core)["findings"][0]
        self.assertEqual(finding["confidence"], "likely")
        self.assertRegex(finding["summary"], "a handler may have raised it again.*too short to tell its rank")

    def test_what_is_no_core(self) -> None:
        program, core = self.dump_plain()
        for contents, words in ((program.read_bytes(), "--exe"), (b"", "empty"), (b"some text\n", "not a recording, a bundle or a core"), (core.read_bytes()[:200], "cut short")):
            core.write_bytes(contents)
            done = ranktape("report", core)
            self.assertEqual((done.returncode, done.stdout), (1, ""))
            self.assertIn(words, done.stderr)


if __name__ == "__main__":
    main()
