"""Calls that repeat, which the recorder describes once and then records with little more than a cell."""

import re
import signal
from collections import defaultdict

from harness import Job, JobTest, Json, main, on_stacks
from scenarios import PLAIN_KILL
from stacks import STACKS, Stack

FIRST_BURST = 10000
# While there is a fault rule, every call takes the general path and writes whole events.
GENERAL_PATH = ("--inject", "delay:MPI_Scan,for=0")
# Of this program, a tape of 4 MiB held this many calls in format 1.
CALLS_IN_FORMAT_1 = {"ompi4": 5014, "ompi4-ucx": 3761}


def facts_of(job: Job) -> list[Json]:
    """Rank 0's events, without what differs between any two runs. That includes UCP's steps in making objects and locking."""
    varying = {"time_ns", "time_estimated", "tid", "status", "endpoint", "worker", "mkey", "address"}
    facts, call = [], ""
    for event in job.timeline("--rank", 0, "--event", "call.begin,call.end,transfer,flush"):
        call = event["call"] if event["event"] == "call.begin" else call
        if event["layer"] == "mpi" or not re.match(r"$|MPI_(Init|Comm_|Barrier|Win_(?!flush))", call):
            facts.append({key: value for key, value in event.items() if key not in varying} | {"failed": "status" in event})
    return facts


def sends_by_tag(job: Job) -> dict[int, list[Json]]:
    sends = defaultdict(list)
    for event in job.timeline("--event", "call.begin"):
        if event["call"] == "MPI_Isend":
            sends[event["tag"]].append(event)
    return sends


class Descriptors(JobTest):
    def record_repeats(self, stack: Stack, *options: str) -> Job:
        job = self.record(stack.launch(2, stack.compile("repeats.c")), *PLAIN_KILL, *options)
        finding = job.first_error()
        self.assertEqual((job.status, finding["confidence"], finding["culprits"]), (124, "proven", [0, 1]), job)
        self.assert_has_place(finding["where"], "repeats.c", "cause")
        return job

    def assert_same(self, described: list[Json], general: list[Json]) -> None:
        for index, pair in enumerate(zip(described, general)):
            self.assertEqual(*pair, f"event {index}")
        self.assertEqual(len(described), len(general))

    @on_stacks("ompi4-ucx", "ompi5-ucx")
    def test_cells_expand_to_the_events_of_the_general_path(self, stack: Stack) -> None:
        described, general = (self.record_repeats(stack, "--tape-size", "16M", *more) for more in ((), GENERAL_PATH))
        self.assert_same(facts_of(described), facts_of(general))
        self.assertEqual([any("time_estimated" in event for event in job.timeline("--rank", 0, "--event", "call.begin")) for job in (described, general)], [True, False])

    @on_stacks("mpich", "ompi4", "ompi5")
    def test_a_small_tape_reuses_its_descriptors(self, stack: Stack) -> None:
        described = facts_of(self.record_repeats(stack, "--tape-size", "1M"))
        general = facts_of(self.record_repeats(stack, "--tape-size", "16M", *GENERAL_PATH))
        # The oldest block may begin inside a call.
        described = described[[event["event"] for event in described].index("call.begin"):]
        self.assertGreater(len(described), 4000)
        self.assert_same(described, general[-len(described):])


class Bursts(JobTest):
    def test_a_call_after_a_pause_has_its_own_time(self) -> None:
        stack, open_gate = STACKS["ompi4"], self.make_gate()
        job = self.start_recorded(stack.launch(1, stack.compile("burst.c")))
        job.await_stdout("resting")
        # The watcher looks at the rank before it answers.
        job.await_true(lambda: [send["number"] for send in sends_by_tag(job)[0][-1:]] == [FIRST_BURST], "the first burst")
        self.assertIn("time_estimated", set().union(*sends_by_tag(job)[0]))
        open_gate()
        job.await_stdout("resumed")
        last = sends_by_tag(job)[0][-1]
        self.assertEqual((last["number"], last.get("time_estimated")), (FIRST_BURST + 1, None))

    def test_a_tape_holds_twice_the_calls_of_format_1(self) -> None:
        self.make_gate()
        for name, options in (("ompi4", ()), ("ompi4-ucx", ()), ("ompi4", GENERAL_PATH)):
            job = self.start_recorded(STACKS[name].launch(1, STACKS[name].compile("burst.c")), *options)
            job.await_stdout("resting")
            job.await_true(lambda: [send["number"] for send in sends_by_tag(job)[0][-1:]] == [FIRST_BURST], "the first burst")
            self.assertGreaterEqual(len(job.timeline("--event", "call.begin")), 2 * CALLS_IN_FORMAT_1[name], (name, options))

    @on_stacks("ompi4", "mpich")
    def test_threads_that_are_killed_in_a_burst_leave_whole_histories(self, stack: Stack) -> None:
        threads, open_gate = 10, self.make_gate()
        job = self.start_recorded(stack.launch(1, stack.compile("burst.c"), threads))
        job.await_stdout("at the gate", threads)
        for _ in range(threads):
            open_gate()
        job.await_stdout("racing", threads)
        job.signal(signal.SIGKILL, job.report()["ranks"][0]["pid"])
        self.assert_diagnosed(job.finish(), "crash", "rank-killed", [0])
        numbers = {tag: [send["number"] for send in sends] for tag, sends in sends_by_tag(job).items()}
        self.assertEqual(sorted(numbers), list(range(threads)))
        for own in numbers.values():
            self.assertEqual(own, sorted(set(own)))
            self.assertEqual(own[-10:], list(range(own[-1] - 9, own[-1] + 1)))


if __name__ == "__main__":
    main()
