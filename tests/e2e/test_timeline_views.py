"""The timeline's filters, its view of the last moments, and its export to Perfetto."""

import json
import re
import subprocess
from collections import Counter

from harness import RANKTAPE, Job, JobTest, Json, main, on_stacks, output_of, ranktape, timeline
from stacks import TESTS, UCX_STACKS, Stack

SAMPLE = TESTS / "samples" / "format-1"


class Filters(JobTest):
    def test_each_keeps_just_its_events(self) -> None:
        events = timeline(SAMPLE)
        early, late = events[len(events) // 3]["time_ns"], events[2 * len(events) // 3]["time_ns"]
        for options, is_kept in [
            (["--layer", "UCP, os"], lambda event: event["layer"] in ("ucp", "os")),
            (["--event", "mkey.,segment.create"], lambda event: re.match(r"mkey\.|segment\.create", event["event"])),
            (["--from", f"{early / 1e9:.9f}", "--to", f"{late / 1e6:.6f}ms"], lambda event: early <= event["time_ns"] <= late),
            (["--rank", "0,2", "--event", "call"], lambda event: event["rank"] != 1 and event["event"].startswith("call.")),
        ]:
            wanted = [event for event in events if is_kept(event)]
            self.assertTrue(0 < len(wanted) < len(events), options)
            self.assertEqual(timeline(SAMPLE, *options), wanted, options)

    def test_a_value_that_does_not_parse_is_named(self) -> None:
        for options in (["--rank", "1-"], ["--layer", "tcp"], ["--event", "flus"], ["--from", "noon"], ["--from", "2", "--to", "1"],
                        ["--last", "0"], ["--last", "3", "--format", "jsonl"], ["--format", "xml"]):
            done = ranktape("timeline", *options, SAMPLE)
            self.assertEqual((done.returncode, done.stdout), (1, ""), options)
            self.assertIn(options[0], done.stderr)

    def test_a_closed_pipe_ends_it_quietly(self) -> None:
        done = subprocess.run(["sh", "-c", 'trap "" PIPE; "$0" timeline --format jsonl "$1" | head -n 1', RANKTAPE, SAMPLE],
                              capture_output=True, text=True, timeout=60, check=True)
        self.assertEqual((done.stdout.count("\n"), done.stderr), (1, ""))


def perfetto(job: Job) -> list[Json]:
    return json.loads(output_of("timeline", "--format", "perfetto", job.recording))["traceEvents"]


class Views(JobTest):
    @on_stacks("ompi4-ucx", "ompi5-ucx")
    def test_of_a_stalled_flush(self, stack: Stack) -> None:
        program = stack.compile(TESTS.parent / "examples" / "stalled_flush.c")
        job = self.record(stack.launch(3, program), "--on-hang", "kill", "--hang-after", "1s", env={"UCX_TLS": "posix,self"})
        text = output_of("timeline", "--last", 2, job.recording)
        self.assertRegex(text, r"rank 0 +MPI_Get .*\n {20,}\+.* transfer\.get peer=1")
        self.assertRegex(text, r"rank 0 +MPI_Win_flush \S+ \[never returned.*\n {20,}\+.* flush\.begin peer=1")
        self.assertEqual(Counter(re.findall(r"(?m)^ +[\d.]+  rank (\d)", text)), {"0": 2, "1": 2, "2": 2})
        self.assertNotIn("SIGTERM", text)
        self.assertRegex(text, r"ranktape: HANG +flush-stalled .*\n  Rank 0 .*\n\Z")

        events = perfetto(job)
        ranks = {event["pid"]: event["args"]["name"].split()[1] for event in events if event["name"] == "process_name"}
        named = {(ranks[event["pid"]], event["ph"], event["name"]) for event in events}
        self.assertLessEqual({("0", "X", "MPI_Get"), ("0", "X", "MPI_Win_flush (never returned)"), ("0", "b", "flush (never completed)"),
                              ("2", "b", "endpoint"), ("2", "b", "segment"), ("2", "b", "mkey"), ("1", "i", "flush-stalled"),
                              ("1", "i", "SIGTERM"), ("1", "M", "thread_name")}, named)
        begun, ended = ({event["id2"]["local"]: event["ts"] for event in events if event["ph"] == phase} for phase in "be")
        self.assertEqual(begun.keys(), ended.keys())
        self.assertTrue(all(begun[name] <= ended[name] for name in begun))

    def arrows_of(self, events: list[Json]) -> list[tuple[Json, Json]]:
        """The calls at both ends of each arrow."""
        def call_at(end: Json) -> Json:
            return next(call for call in calls[end["pid"]] if call["ts"] <= end["ts"] <= call["ts"] + call["dur"] + 1e-4)

        calls = {pid: [event for event in events if event["ph"] == "X" and event["pid"] == pid] for pid in {event["pid"] for event in events}}
        heads = {event["id"]: event for event in events if event["ph"] == "f"}
        tails = [event for event in events if event["ph"] == "s"]
        return [(call_at(tail), call_at(heads[tail["id"]])) for tail in tails[:200]]

    @on_stacks()
    def test_arrows_join_each_send_to_its_receive(self, stack: Stack) -> None:
        job = self.record(stack.launch(2, stack.compile("arrows.c")))
        arrows = [(send["name"], send["args"]["tag"], send["args"].get("bytes"), receive["name"]) for send, receive in self.arrows_of(perfetto(job))]
        self.assertEqual(sorted(arrows), [("MPI_Isend", 2, 4, "MPI_Waitall"), ("MPI_Send", 1, 4, "MPI_Recv"), ("MPI_Send", 1, 8, "MPI_Wait"), ("MPI_Ssend", 3, 4, "MPI_Recv"),
                                          ("MPI_Start", 4, None, "MPI_Sendrecv")])

    @on_stacks(*UCX_STACKS)
    def test_overwritten_history_is_marked_and_arrows_stay_right(self, stack: Stack) -> None:
        job = self.record(stack.launch(2, stack.compile("many_messages.c"), 20000), "--tape-size", "512K")
        events = perfetto(job)
        self.assertEqual(sum(event["name"] == "earlier events were overwritten" and event["ph"] == "b" for event in events), 2)
        arrows = self.arrows_of(events)
        self.assertGreater(len(arrows), 50)
        self.assertEqual({(send["pid"] != receive["pid"], send["args"]["number"] - receive["args"]["number"]) for send, receive in arrows}, {(True, 0)})


if __name__ == "__main__":
    main()
