"""Jobs that end well get one warning for each of their defects, and no other. The answers are model-labelled."""

import re
from collections.abc import Sequence, Set
from pathlib import Path
from typing import NamedTuple

from harness import RANKTAPE, Job, JobTest, main, on_stacks
from scenarios import DEFECT_STATUS
from stacks import MPI_STACKS, OPEN_MPI_STACKS, STACKS, Stack, line_of


class Defect(NamedTuple):
    kind: str
    culprits: Set[int]
    markers: Sequence[str]  # the first place, and others that must be named
    words: str


ALL = {0, 1, 2}
EXCHANGES = [
    Defect("type-mismatch", {0, 1}, ["long_received", "long_sent"], "sends MPI_LONG .* as MPI_DOUBLE .* 7 times"),
    Defect("type-mismatch", {0, 2}, ["struct_received", "struct_sent"], "element 2 is sent as MPI_DOUBLE and received as MPI_LONG"),
    Defect("type-mismatch", {1, 2}, ["once_received", "once_sent"], "sends MPI_FLOAT .* as MPI_INT(?!.*times)"),
    Defect("unmatched-message", {0, 1}, ["surplus", "too_few"], "2 messages with tag 8"),
    Defect("unmatched-message", {1, 2}, ["pending"], "still pending.* tag 9"),
    Defect("unsafe-send", ALL, ["ring"], "5 times"),
    Defect("unsafe-send", {0, 1}, ["wait_first"], "would wait in MPI_Waitall"),
    Defect("unsafe-send", {0, 1}, ["ahead"], "MPI_Bcast .* waited for all members"),
    Defect("leak", {0}, ["forgotten"], "never completed 20 requests"),
]
COLLECTIVES = [
    Defect("collective-mismatch", {2}, ["reduction"], "MPI_MAX where .* MPI_SUM, as collective 12 .* 2 times"),
    Defect("collective-mismatch", {1}, ["known"], "MPI_MIN where .* MPI_SUM, as collective 17 "),
    Defect("collective-mismatch", {1}, ["datatype"], "MPI_FLOAT where .* MPI_INT, as collective 1 "),
    Defect("collective-mismatch", {2}, ["size"], "another root or size, as collective 41 "),
    Defect("type-mismatch", {0}, ["own_block"], "MPI_UNSIGNED .* MPI_INT"),
    Defect("collective-mismatch", {0}, ["last_call"], "MPI_Comm_free"),
]
OBJECTS = [
    Defect("leak", {1}, ["datatypes"], "never freed 40 datatypes"),
    Defect("leak", {0}, ["groups"], "never freed 50 groups"),
    Defect("leak", ALL, ["communicators"], "never freed 20 communicators .* 60 times"),
    Defect("invalid-argument", ALL, ["sum"], "MPI_SUM on MPI_CHAR"),
    Defect("invalid-argument", {2}, ["aliased"], "overlap by 4 bytes"),
]
EPOCHS = [
    Defect("epoch-error", {1}, ["after_unlock"], "no epoch open towards rank 0.* 3 times"),
    Defect("epoch-error", {2}, ["unfenced", "freed"], "no fence had completed it"),
    Defect("epoch-error", {0}, ["left_locked"], "MPI_Finalize .* still open"),
    Defect("type-mismatch", {0}, ["target_type"], "MPI_INT .* MPI_FLOAT"),
]
BUFFERS = [
    Defect("buffer-conflict", {1}, ["second", "first"], "overlap by 4 bytes"),
    Defect("buffer-conflict", {2}, ["changed"], "changed the buffer"),
    Defect("buffer-conflict", {1, 2}, ["get", "put"], "overlap by 4 bytes, at offset 8 of rank 0"),
    Defect("out-of-bounds", {0}, ["short"], "takes 12 bytes, .* only 8"),
    Defect("message-race", {0}, ["race", "rival"], "could as well"),
    Defect("leak", {1}, ["one_object"], "1 persistent request "),
]


class Defects(JobTest):
    def run_parts(self, stack: Stack, source: str, *options: str) -> Job:
        return self.record(stack.launch(3, stack.compile(source, "-Wall", "-Wextra")), *options)

    def assert_defects(self, job: Job, source: str, defects: list[Defect], status: int = 0) -> None:
        report = job.report()
        self.assertEqual((job.status, report["outcome"]), (status, "healthy"), job)
        found = {(one["kind"], one["where"][0]["line"]): one for one in report["findings"]}
        wanted = {(one.kind, line_of(source, one.markers[0])): one for one in defects}
        self.assertEqual((sorted(found), len(report["findings"])), (sorted(wanted), len(wanted)), job.text_report())
        for key, defect in wanted.items():
            finding = found[key]
            self.assertRegex(" ".join([finding["summary"], *finding["evidence"]]), defect.words)
            self.assertEqual((set(finding["culprits"]), finding["confidence"]), (defect.culprits, "proven"), finding)
            for marker in defect.markers:
                self.assert_has_place(finding["where"], source, marker)

    @on_stacks(*MPI_STACKS)
    def test_of_messages(self, stack: Stack) -> None:
        self.assert_defects(self.run_parts(stack, "wrong_exchanges.c"), "wrong_exchanges.c", EXCHANGES)

    @on_stacks(*OPEN_MPI_STACKS)
    def test_of_collectives(self, stack: Stack) -> None:
        self.assert_defects(self.run_parts(stack, "wrong_collectives.c"), "wrong_collectives.c", COLLECTIVES)

    def test_of_objects_and_arguments(self) -> None:
        self.assert_defects(self.run_parts(STACKS["ompi4"], "wrong_objects.c"), "wrong_objects.c", OBJECTS)

    def test_of_epochs(self) -> None:
        self.assert_defects(self.run_parts(STACKS["ompi4"], "wrong_epochs.c"), "wrong_epochs.c", EPOCHS)

    @on_stacks(*MPI_STACKS, "mpich5-abi")
    def test_that_only_strict_sees(self, stack: Stack) -> None:
        self.assert_defects(self.run_parts(stack, "wrong_buffers.c", "--strict"), "wrong_buffers.c", BUFFERS, DEFECT_STATUS)

    @on_stacks(*MPI_STACKS, "mpich5-abi")
    def test_proper_use_gets_no_warning(self, stack: Stack) -> None:
        self.assert_healthy(self.run_parts(stack, "proper_use.c"))

    @on_stacks(*MPI_STACKS, "mpich5-abi")
    def test_proper_use_passes_strict(self, stack: Stack) -> None:
        self.assert_healthy(self.run_parts(stack, "proper_use.c", "--strict"))

    def test_strict_under_a_program_that_takes_the_address_of_malloc(self) -> None:
        script = "from mpi4py import MPI; MPI.COMM_WORLD.allgather(bytes(1000))"
        self.assert_healthy(self.record(STACKS["ompi4"].launch(2, "/usr/bin/python3", "-c", script), "--strict"))

    def test_an_ignored_warning_does_not_fail_strict(self) -> None:
        stack, line = STACKS["ompi4"], line_of("wrong_buffers.c", "one_object")
        command = stack.launch(3, stack.compile("wrong_buffers.c", "-Wall", "-Wextra"), "one_object")
        self.assert_healthy(self.record(command, "--strict", "--ignore", f"leak:wrong_buffers.c:{line}"))

    def test_one_inside_a_library_is_only_listed(self) -> None:
        stack = STACKS["ompi4"]
        library = self.work / "opt" / "lib" / "libparts.so"
        library.parent.mkdir(parents=True)
        library.write_bytes(stack.compile("wrong_objects.c", "-shared", "-fPIC", "-Dmain=library_main").read_bytes())
        program = stack.compile("calls_library.c", "-ldl")
        job = self.execute([RANKTAPE, "run", "--strict", "--", *stack.launch(1, program, library, "groups")])
        self.assertEqual((job.status, job.stderr, list(Path(self.work).glob("ranktape-*"))), (0, "", []))
        (finding,) = self.record(stack.launch(1, program, library, "groups")).report()["findings"]
        self.assertEqual((finding["kind"], finding["in_library"]), ("leak", True))

    def test_a_message_of_the_size_that_it_names_hangs(self) -> None:
        stack = STACKS["ompi4"]
        program = stack.compile("sends_first.c")
        (finding,) = self.record(stack.launch(2, program, 3900)).report()["findings"]
        (size,) = re.findall(r"reach about (\d+) KiB", " ".join(finding["evidence"]))
        self.assert_diagnosed(self.record(stack.launch(2, program, int(size) << 10), "--on-hang", "kill"), "hang", "deadlock", [0, 1])


if __name__ == "__main__":
    main()
