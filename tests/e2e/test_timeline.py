"""The timeline, and the transport events in it."""

from harness import Job, JobTest, Json, main, on_stacks, output_of, ranktape
from stacks import STACKS, UCX_STACKS, Stack

LAYERS = {"mpi", "shmem", "ucp", "uct", "verbs", "native", "os"}
FAMILIES = {"call", "endpoint", "segment", "mkey", "flush", "transfer", "library", "signal", "log", "process", "fault"}
RANKS = 3


def events_in_call(events: list[Json], call: str) -> list[Json]:
    begin, end = (index for index, event in enumerate(events) if event.get("call") == call and
                  event["event"].startswith("call."))
    return events[begin + 1:end]


def peers(events: list[Json], name: str) -> set[int | None]:
    return {event.get("peer") for event in events if event["event"] == name}


class Timeline(JobTest):
    def record_window(self, stack: Stack) -> Job:
        job = self.record(stack.launch(RANKS, stack.compile("window.c")), env={"UCX_TLS": "posix,self"})
        self.assert_healthy(job)
        return job

    @on_stacks(*UCX_STACKS)
    def test_transport_events_name_their_peers(self, stack: Stack) -> None:
        everything = self.record_window(stack).timeline()
        for rank in range(RANKS):
            with self.subTest(rank=rank):
                events = [event for event in everything if event["rank"] == rank]
                target = (rank + 1) % RANKS
                for name in ("endpoint.create", "endpoint.close", "mkey.unpack", "mkey.release"):
                    self.assertIn(target, peers(events, name), name)
                    self.assertLessEqual(peers(events, name), set(range(RANKS)), name)
                self.assertIn(target, peers(events, "segment.attach"))
                for name in ("segment.create", "segment.detach", "mkey.register", "mkey.deregister"):
                    self.assertTrue(peers(events, name), f"no {name}")
                flush = events_in_call(events, "MPI_Win_flush")
                self.assertEqual((peers(flush, "flush.begin"), peers(flush, "flush.end")), ({target}, {target}))

    @on_stacks(*UCX_STACKS)
    def test_an_attached_segment_is_one_that_the_peer_created(self, stack: Stack) -> None:
        events = self.record_window(stack).timeline()
        created = {(event["rank"], event["segment"]) for event in events if event["event"] == "segment.create"}
        attached = {(event["peer"], event["segment"]) for event in events
                    if event["event"] == "segment.attach" and "peer" in event}
        self.assertTrue(attached)
        self.assertLessEqual(attached, created)

    @on_stacks()
    def test_events_follow_the_contract(self, stack: Stack) -> None:
        events = self.record_window(stack).timeline()
        times = [event["time_ns"] for event in events]
        self.assertEqual(times, sorted(times))
        self.assertEqual({(event["world"], event["rank"]) for event in events}, {(0, rank) for rank in range(RANKS)})
        self.assertLessEqual({event["layer"] for event in events}, LAYERS)
        self.assertLessEqual({event["event"].split(".")[0] for event in events}, FAMILIES)
        self.assertLessEqual({event["peer"] for event in events if "peer" in event}, set(range(RANKS)))

    def test_text_and_rank_lists(self) -> None:
        job = self.record_window(STACKS["ompi4"])
        self.assertIn("MPI_Win_flush", output_of("timeline", job.recording))
        for ranks, wanted in (("1", {1}), ("0,2", {0, 2}), ("1-2", {1, 2})):
            self.assertEqual({event["rank"] for event in job.timeline("--rank", ranks)}, wanted)
        for ranks in ("one", "2-1", "1,,"):
            refused = ranktape("timeline", "--rank", ranks, job.recording)
            self.assertNotEqual(refused.returncode, 0, ranks)
            self.assertIn(ranks, refused.stderr)


if __name__ == "__main__":
    main()
