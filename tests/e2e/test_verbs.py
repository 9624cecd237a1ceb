"""Verbs on soft-RoCE: real tools, an MPI job, each kind of failure, and the in-tree transport."""

import json
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from guest import SOFT_ROCE, run_in_guest
from harness import FULL, RANKTAPE, Job, JobTest, main
from scenarios import HANG_STATUS, ScenarioTest, scenarios_of
from stacks import BUILD, STACKS, Word, compile_plain

SCENARIOS = scenarios_of("verbs")
UCX_ON_VERBS = ["-x", "UCX_TLS=rc_verbs,ud_verbs,self", "-x", "UCX_IB_GID_INDEX=1", "-x", "UCX_UD_VERBS_ETH_DGID_CHECK"]
FABRIC_PINGPONG = "fi_pingpong -p verbs -e msg -S 64 -I 20"


def recorded(command: list[Word], *options: Word) -> list[Word]:
    return [RANKTAPE, "run", "-o", "recording", *options, "--", *command]


def served(server: str, client: str, listens: str) -> list[Word]:
    """The client starts once the server listens."""
    return recorded(["sh", "-c", f"{server} & until {listens}; do sleep 0.1; done; {client} && wait $!"])


def over_tcp(tool: str, port: int = 18515) -> list[Word]:
    return served(tool, f"{tool} 127.0.0.1", f"grep -qs ':{port:04X} 0*:0000 0A' /proc/net/tcp /proc/net/tcp6")


def commands() -> dict[str, list[Word]]:
    faults = compile_plain("verbs_faults.c", "-libverbs")
    stack = STACKS["ompi4-ucx"]
    return {
        **{one.name: recorded([*one.command(SOFT_ROCE)], *one.answer.options) for one in SCENARIOS},
        "revoked": recorded([faults, "ok", "split"], "--inject", "revoke:ibv_post_recv"),
        "pingpong": over_tcp("ibv_rc_pingpong -g 1 -n 20"),
        "pingpong-new": over_tcp("ibv_rc_pingpong -g 1 -n 20 -N -e"),
        "write-lat": over_tcp("ib_write_lat -x 1 -n 20 -F"),
        "rping": served("rping -s -a 192.0.2.1 -C 3", "rping -c -a 192.0.2.1 -C 3", "rdma resource show cm_id | grep -q LISTEN"),
        "mpi": recorded(stack.launch(2, *UCX_ON_VERBS, stack.compile("hello.c"))),
        **({"libfabric": over_tcp(FABRIC_PINGPONG, port=47592)} if FULL else {}),
        "transport": ["env", "RANKTAPE_TEST_VERBS=1", BUILD / "tests" / "unit" / "transports" / "transport_tests"],
        "check": recorded([RANKTAPE, "check", "--json", "--transport", "verbs", "--timeout", "100"]),
    }


class OnSoftRoce(ScenarioTest):
    jobs: dict[str, Job]

    @classmethod
    def setUpClass(cls) -> None:
        work = Path(tempfile.mkdtemp(prefix="guest-test-"))
        cls.addClassCleanup(shutil.rmtree, work, ignore_errors=True)
        cls.jobs = run_in_guest(work, commands())

    def verbs_events(self, name: str) -> Counter:
        """Of a healthy job of two ranks, by name and peer."""
        job = self.jobs[name]
        self.assert_healthy(job)
        return Counter((event["event"], event["rank"], event.get("peer")) for event in job.timeline("--layer", "verbs"))

    def test_pingpong_in_both_forms(self) -> None:
        for name in ("pingpong", "pingpong-new"):
            with self.subTest(name):
                events = self.verbs_events(name)
                self.assertEqual([events["transfer.send", rank, 1 - rank] for rank in (0, 1)], [20, 20])
                self.assertEqual([events["transfer.complete", rank, 1 - rank] for rank in (0, 1)], [40, 40])
                self.assertEqual([events[what, 0, None] for what in ("process.device.open", "process.port", "process.domain.create", "mkey.register")], [1] * 4)
                self.assertEqual(events["endpoint.modify", 0, 1], 3)

    def test_write_latency(self) -> None:
        self.assertGreaterEqual(self.verbs_events("write-lat")["transfer.put", 1, 0], 20)

    def test_rping(self) -> None:
        events = self.verbs_events("rping")
        self.assertEqual([events[what, 0, 1] for what in ("transfer.get", "transfer.put")], [3, 3])
        told = {event.get("what") for event in self.jobs["rping"].timeline("--event", "endpoint.cm")}
        self.assertLessEqual({"connect", "accept", "RDMA_CM_EVENT_ESTABLISHED"}, told)

    def test_mpi_over_rc_verbs(self) -> None:
        self.assertGreater(self.verbs_events("mpi")["transfer.send", 0, 1], 0)
        self.assertEqual(self.jobs["mpi"].stdout.splitlines()[-1], "sum 1")
        self.assertIn("adapter rxe0", self.jobs["mpi"].text_report("--markdown"))

    if FULL:

        def test_libfabric_on_verbs(self) -> None:
            self.assertGreaterEqual(self.verbs_events("libfabric")["transfer.send", 0, 1], 20)
            events = self.jobs["libfabric"].timeline("--layer", "ofi", "--rank", 1, "--event", "transfer.send")
            self.assertGreaterEqual(len(events), 20)

    def test_a_good_write_and_send(self) -> None:
        self.assertEqual(self.jobs["verbs_faults_ok_split"].stdout, "success\nsuccess\n")

    def test_each_scenario(self) -> None:
        for scenario in SCENARIOS:
            with self.subTest(scenario.name):
                job = self.jobs[scenario.name]
                self.assert_answer(scenario, job)
                if scenario.answer.may_exit_with_zero:
                    self.assertEqual(job.status, HANG_STATUS if "hang" in scenario.answer.outcomes else 0, job)

    def test_a_revoked_key(self) -> None:
        self.assert_diagnosed(self.jobs["revoked"], "error", "stale-mkey", [1])

    def test_the_transport_suite(self) -> None:
        job = self.jobs["transport"]
        self.assertEqual(job.status, 0, job)
        self.assertRegex(job.stdout, r"PASSED +\] [1-9]\d* tests")

    def test_check(self) -> None:
        job = self.jobs["check"]
        self.assert_healthy(job)
        found = json.loads(job.stdout)
        self.assertEqual([(link["transport"], link["state"]) for link in found["links"]], [("verbs", "ok")])
        self.assertRegex(found["hosts"][0]["ports"][0], "^rxe0:1: ACTIVE")


class WithoutADevice(JobTest):
    def test_the_direct_path_of_mlx5_is_told(self) -> None:
        job = self.record([compile_plain("direct_mlx5.c", "-lmlx5")])
        self.assert_healthy(job)
        self.assertIn("mlx5 was driven directly", job.stderr)


if __name__ == "__main__":
    main()
