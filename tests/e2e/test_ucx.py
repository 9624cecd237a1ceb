"""What is recorded of UCP, UCT and PMIx, with MPI and without."""

from harness import FULL, JobTest, main, on_stacks
from stacks import OPEN_MPI_STACKS, UCX_STACKS, Stack, compile_plain

UCT = ("-Wl,--no-as-needed", "-lucp", "-luct", "-lucs")
# The client tries again until the server listens.
PERFTEST = """ucx_perftest -p 13337 & server=$!
until ucx_perftest 127.0.0.1 -p 13337 -t "$1" -s 64 -n 2000 -w 10 $2; do kill -0 $server || exit; done; wait $server"""


class WithoutMpi(JobTest):
    def test_ucp_perftest(self) -> None:
        job = self.record(["sh", "-c", PERFTEST, "sh", "ucp_put_bw", ""], env={"UCX_TLS": "posix,self"})
        self.assertEqual(job.status, 0, job)
        ranks = job.report()["ranks"]
        self.assertEqual({rank["state"] for rank in ranks if rank["endpoints"]}, {"finished"})
        puts = [event for event in job.timeline() if event["event"] == "transfer.put"]
        self.assertGreaterEqual(len(puts), 2000)
        self.assertEqual({(event["bytes"], event["peer"] != event["rank"]) for event in puts}, {(64, True)})
        self.assert_healthy(job)

    def test_uct_perftest(self) -> None:
        job = self.record(["sh", "-c", PERFTEST, "sh", "am_lat", "-x posix -d memory"])
        self.assert_healthy(job)
        endpoints = [endpoint for rank in job.report()["ranks"] for endpoint in rank["endpoints"]]
        self.assertEqual([(one["layer"], one["transports"]) for one in endpoints], [("uct", "posix/memory")] * 2)


class BelowMpi(JobTest):
    @on_stacks()
    def test_uct_called_directly(self, stack: Stack) -> None:
        job = self.record(stack.launch(1, stack.compile("uct_client.c", *UCT)))
        self.assert_healthy(job)
        events = [event for event in job.timeline() if event["layer"] == "uct"]
        for name, count in [("endpoint.create", 4), ("endpoint.close", 4), ("flush.begin", 8), ("flush.end", 8), ("mkey.register", 1), ("mkey.deregister", 1)]:
            self.assertEqual(sum(event["event"] == name for event in events), count, name)
        self.assertIn((4, 52), [(event["count"], event.get("element_bytes")) for event in events if event["event"] == "process.resources"])

    @on_stacks("ompi4", "ompi5")
    def test_an_error_callback_is_recorded_and_still_called(self, stack: Stack) -> None:
        job = self.record(stack.launch(2, stack.compile("ucp_error_callback.c", "-lucp")), env={"UCX_TLS": "tcp"})
        self.assert_healthy(job)
        errors = [event for event in job.timeline() if event["event"] == "endpoint.error"]
        self.assertEqual([(event["rank"], event["peer"], event["status"] < 0) for event in errors], [(0, 1, True)])

    @on_stacks(*OPEN_MPI_STACKS)
    def test_the_teardown_is_in_order(self, stack: Stack) -> None:
        job = self.record(stack.launch(2, stack.compile("hello.c")))
        names = [event.get("call") if event["event"] == "call.begin" else event["event"] for event in job.timeline("--rank", 0)]
        teardown = names[names.index("MPI_Finalize"):]
        self.assertLess(teardown.index("process.pmix.fence"), teardown.index("process.pmix.finalize"))
        self.assertIn("segment.remove", names)

    @on_stacks(*UCX_STACKS)
    def test_an_endpoint_outlasts_the_messages(self, stack: Stack) -> None:
        messages = 100_000_000 if FULL else 100_000
        job = self.record(stack.launch(2, stack.compile("many_messages.c"), messages), env={"UCX_TLS": "posix,self"}, limit_s=300)
        self.assertIn((1, "posix/memory"), [(one.get("peer"), one["transports"]) for one in job.report()["ranks"][0]["endpoints"]])
        events = job.timeline("--rank", 0)
        self.assertLess(len(events), messages // 2)
        self.assertIn(1, [event.get("peer") for event in events if event["event"] == "endpoint.create"])
        self.assertEqual({event["peer"] for event in events if event["event"] == "transfer.send"}, {1})

    @on_stacks(*UCX_STACKS)
    def test_an_unknown_release_is_passed_through_and_noted(self, stack: Stack) -> None:
        future = compile_plain("future_ucx.c", "-shared", "-fPIC")
        job = self.record(stack.launch(2, stack.compile("uct_client.c", *UCT)), env={"LD_PRELOAD": future})
        self.assert_healthy(job)
        self.assertIn("UCX 1.97.0 is not a release that ranktape knows", " ".join(job.report()["notes"]))
        self.assertEqual([event for event in job.timeline() if event["layer"] == "uct" and event["event"].startswith("flush.")], [])


if __name__ == "__main__":
    main()
