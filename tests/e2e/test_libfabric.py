"""What is recorded of libfabric, alone and below each MPI. The findings are in programs/fabric."""

import json

from harness import RANKTAPE, Job, JobTest, Json, main, on_stacks
from stacks import Stack, compile_plain

# Both sides of libfabric's own ping-pong, the server first.
PINGPONG = """fi_pingpong "$@" -B 47601 & until ss -ltn | grep -q 47601; do sleep 0.05; done
fi_pingpong "$@" -P 47601 127.0.0.1 && wait $!"""


def transfers(job: Job, rank: int) -> list[Json]:
    events = job.timeline("--layer", "ofi", "--rank", rank)
    return [event for event in events if event["event"].startswith("transfer.") and event["event"] != "transfer.complete"]


class Alone(JobTest):
    def test_every_form_of_post_is_recorded_with_its_arguments(self) -> None:
        job = self.record([compile_plain("fabric_forms.c", "-lfabric")])
        self.assert_healthy(job)

        def seen(rank: int, *keys: str) -> list[tuple[object, ...]]:
            return [tuple(event.get(key) for key in ("event", "peer", "bytes", *keys)) for event in transfers(job, rank)]

        tags = [(8 * n, hex(64 * n) if n > 6 else None) for n in range(1, 13)]
        self.assertEqual(seen(0, "ofi_tag")[:12], [("transfer.send", 1, *one) for one in tags])
        self.assertEqual(seen(1, "ofi_tag", "ignore"), [("transfer.receive", 0, size, tag, tag and "0x1") for size, tag in tags])
        kinds = ["put", "atomic", *["put"] * 5, *["get"] * 3, *["atomic"] * 9]
        self.assertEqual(seen(0, "address", "rkey")[12:],
                         [(f"transfer.{kind}", 1, 8 * n, hex(64 * n), "0x51") for n, kind in enumerate(kinds, 1)])

    def test_connected_endpoints_are_joined_to_their_ranks(self) -> None:
        job = self.record(["bash", "-c", PINGPONG, "bash", "-p", "tcp", "-e", "msg", "-d", "lo", "-S", 64, "-I", 5])
        self.assert_healthy(job)
        self.assertEqual({event.get("peer") for event in transfers(job, 1) if event["event"] == "transfer.send"}, {0})

    def test_a_revoked_key_is_found(self) -> None:
        job = self.record([compile_plain("fabric_faults.c", "-lfabric"), "tcp", "none"], "--inject", "revoke:fi_cq_read", "--on-hang", "kill")
        self.assert_diagnosed(job, "error", "stale-mkey", [1])

    def test_an_unknown_release_is_passed_through(self) -> None:
        future = compile_plain("future_libfabric.c", "-shared", "-fPIC", name="libfuture.so")
        job = self.record([compile_plain("fabric_faults.c", "-lfabric"), "tcp", "none"], env={"LD_PRELOAD": future})
        self.assert_healthy(job)
        self.assertEqual(transfers(job, 0), [])
        self.assertIn("libfabric 3.0 is not a release that ranktape knows", " ".join(job.text_report().split()))


class BelowMpi(JobTest):
    def assert_sends_reach_peers(self, stack: Stack) -> None:
        job = self.record(stack.launch(3, stack.compile("healthy_ring.c")))
        self.assert_healthy(job)
        for rank in range(3):
            self.assertIn((rank + 1) % 3, {event.get("peer") for event in transfers(job, rank) if event["event"] == "transfer.send"})

    @on_stacks("mpich5-ofi", "impi")
    def test_of_mpichs_family(self, stack: Stack) -> None:
        self.assert_sends_reach_peers(stack)

    @on_stacks("ompi4-ofi", "ompi5-ofi")
    def test_of_open_mpi(self, stack: Stack) -> None:
        self.assert_sends_reach_peers(stack)

    @on_stacks("mpich5-ofi")
    def test_bisect_drops_a_provider_that_is_not_there(self, stack: Stack) -> None:
        launch = [stack.tool("mpirun"), *stack.export("MPIR_CVAR_CH4_NETMOD", "ofi"), "-n", 2, stack.compile("fabric_start.c")]
        job = self.execute([RANKTAPE, "bisect", "-o", "recording", "--json", "--runs", 4, "--", *launch], env={"FI_PROVIDER": "cxi"})
        self.assertEqual(json.loads(job.stdout)["cure"], {"FI_PROVIDER": None}, job)


if __name__ == "__main__":
    main()
