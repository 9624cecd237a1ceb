"""Jobs under MPICH in emulated AArch64 and POWER machines. Their recordings are then read on this one.

It needs the builds of scripts/cross.
"""

import json
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from guest import run_in_guest
from harness import Job, main
from scenarios import ScenarioTest, scenarios_of
from stacks import BUILD, TESTS, Stack, Word, build, line_of

CHOSEN = {
    "messages": ["deadlock_past_eager"],
    "ends": ["crash_stack_overflow", "crash_handler_aborts", "killed_while_waiting", "error_truncated"],
    "terms": ["parting_steps_extra_optimized", "thread_holds_up_join"],
    "healthy": ["healthy_own_sigsegv"],
}
SCENARIOS = [one for family, names in CHOSEN.items() for one in scenarios_of(family, is_full=True) if one.name in names]


@dataclass(frozen=True)
class Foreign(Stack):
    """Its programs are copied into `shared`, which the guest sees."""

    target: str
    flags: tuple[str, ...]
    shared: Path

    @property
    def root(self) -> Path:
        return BUILD / self.name / "root"

    def compile(self, source: Word, *flags: Word, name: str | None = None) -> Path:
        library = (f"-I{self.root}/usr/include/{self.target}/mpich", "-lmpich", f"-Wl,-rpath-link,{self.root}/usr/lib/{self.target}")
        program = build(f"{self.target}-gcc", source, (f"--sysroot={self.root}", *self.flags, *flags, *library), name)
        (self.shared / program.parent.name).mkdir(exist_ok=True)
        return Path(shutil.copy(program, self.shared / program.parent.name))

    def launch(self, ranks: int, *command: Word) -> list[Word]:
        return ["mpiexec.hydra", "-genv", "UCX_TLS", "self,posix", "-genv", "UCX_WARN_UNUSED_ENV_VARS", "n", "-n", ranks, *command]


class Emulated:
    architecture: str
    target: str
    flags: tuple[str, ...] = ()
    page_bytes: int
    jobs: dict[str, Job]

    @classmethod
    def setUpClass(cls) -> None:
        work = Path(tempfile.mkdtemp(prefix="guest-test-"))
        cls.addClassCleanup(shutil.rmtree, work, ignore_errors=True)
        for folder in ("bin", "lib"):
            shutil.copytree(BUILD / cls.architecture / folder, work / folder)
        stack = Foreign(cls.architecture, "mpich", "", cls.target, cls.flags, work)
        machine = [TESTS / "lab" / "with-guest", cls.architecture, stack.root]
        run_in_guest(work, {"first": ["true"]}, machine)  # fetches MPICH
        ranktape = work / "bin" / "ranktape"
        run = [ranktape, "run", "-o", "recording"]
        handlers = stack.compile("handlers.c", "-Wno-deprecated-declarations", "-Wl,-z,now")
        wrapper = stack.compile("next_definition.c", "-shared", "-fPIC", name="libwrapper.so")
        dumping = ["sh", "-c", 'ulimit -c unlimited; "$@"; "$0" report --json core >core.json', ranktape]
        cls.jobs = run_in_guest(work, {
            **{one.name: [*run, *one.answer.options, "--", *one.command(stack)] for one in SCENARIOS},
            "pages": ["grep", "-m1", "KernelPageSize", "/proc/self/smaps"],
            "crash": [*dumping, *run, "--", *stack.launch(2, stack.compile("crash.c", "-O1"), "segv", "handler")],
            "guard": [*run, "--", *stack.launch(1, stack.compile("guard_page.c"))],
            "handlers": [*run, "--", *stack.launch(1, handlers, "stacks")],
            "lookup": [*run, "--", stack.compile("next_definition.c", "-DPROGRAM", wrapper)],
        }, machine)

    def test_the_size_of_its_pages(self) -> None:
        self.assertEqual(self.jobs["pages"].stdout.split()[1:], [str(self.page_bytes // 1024), "kB"])

    def test_each_scenario(self) -> None:
        self.assertEqual(len(SCENARIOS), sum(map(len, CHOSEN.values())))
        for scenario in SCENARIOS:
            with self.subTest(scenario.name):
                self.assert_answer(scenario, self.jobs[scenario.name])

    def test_a_crash_has_its_line_in_the_recording_and_in_the_core(self) -> None:
        job = self.jobs["crash"]
        self.assertIn(f"crash.c:{line_of('crash.c', 'segv')}", job.stderr)
        for report in (job.report(), json.loads((job.recording.parent / "core.json").read_text())):
            finding = report["findings"][0]
            self.assertEqual((finding["kind"], finding["culprits"]), ("signal", [1]), job)
            self.assertIn("0x1234560", finding["summary"])
            self.assert_points_at(finding, "crash.c", "segv")

    def test_programs_are_not_disturbed(self) -> None:
        for name, stdout in (("guard", "200 faults, own handler\n"), ("handlers", "stacks as asked\n"), ("lookup", "found libc's\n")):
            with self.subTest(name):
                self.assertEqual((self.jobs[name].status, self.jobs[name].stdout), (0, stdout), self.jobs[name])


class Aarch64(Emulated, ScenarioTest):
    architecture, target, page_bytes = "arm64", "aarch64-linux-gnu", 4096
    flags = ("-mbranch-protection=standard",)


class Power(Emulated, ScenarioTest):
    architecture, target, page_bytes = "ppc64el", "powerpc64le-linux-gnu", 65536


if __name__ == "__main__":
    main()
