"""`check` and `demo`, which need no MPI. test_verbs.py has the check over verbs."""

import json
import sys

from harness import FULL, RANKTAPE, Job, JobTest, Json, main, on_stacks, ranktape, report
from stacks import STACKS, TESTS, Stack, Word

CHECK = [RANKTAPE, "check", "--json"]


class Check(JobTest):
    def test_alone(self) -> None:
        job = self.execute([RANKTAPE, "check"])
        self.assertEqual(job.status, 0, job)
        self.assertRegex(job.stdout, r"(?s)OK  2 ranks on 1 host, 1 link tested.*shm: latency [\d.]+ us.*locked memory .* ptrace ")
        self.assertEqual(list(self.work.iterdir()), [])

    @on_stacks("ompi4", "ompi5", "mpich")
    def test_many_ranks_take_few_rounds(self, stack: Stack) -> None:
        job = self.execute(stack.launch(11, *CHECK, "--dir", "meeting plâce"))
        found = json.loads(job.stdout)
        self.assertEqual((job.status, found["outcome"], len(found["links"])), (0, "ok", 17), job)
        self.assertTrue(all(link["latency_us"] > 0 and link["bandwidth_mb_per_s"] > 0 for link in found["links"]))

    def test_lost_data_is_a_broken_link(self) -> None:
        job = self.record(STACKS["mpich"].launch(3, *CHECK), "--inject", "skip:transport_put,rank=2,times=1")
        broken = [link for link in json.loads(job.stdout)["links"] if link["state"] == "broken"]
        self.assertEqual((job.status, [link["ranks"] for link in broken]), (3, [[0, 2]]), job)
        self.assertIn("data that was written is wrong", broken[0]["reason"])

    def test_latency_shows_a_delay(self) -> None:
        job = self.record(CHECK, "--inject", "delay:transport_send,rank=1,for=1ms")
        self.assertGreater(json.loads(job.stdout)["links"][0]["latency_us"], 400)

    def test_a_rank_that_never_comes(self) -> None:
        job = self.execute(["env", "PMIX_RANK=0", "PMIX_SIZE=2", *CHECK, "--timeout", "200ms"])
        self.assertEqual((job.status, json.loads(job.stdout)["missing"]), (3, [1]), job)

    def test_a_device_that_was_asked_for_is_missing(self) -> None:
        job = self.execute([RANKTAPE, "check", "--transport", "VERBS", "--device", "none_0"])
        self.assertEqual(job.status, 3, job)
        self.assertRegex(job.stdout, "no verbs device|no active port")

    def test_bad_options(self) -> None:
        for options, words in ((["--dir", "/proc/none"], "all hosts share"), (["--timeout", "soon"], "1m30s"), (["--gid-index", "x"], "0 to 255")):
            done = ranktape("check", *options)
            self.assertEqual(done.returncode, 1)
            self.assertIn(words, done.stderr)


# Their gateway, the lab's login host, forwards nothing.
BRIDGES = """echo 0 >/proc/sys/net/ipv4/ip_forward
bridge() {
  on-host $1 "ip link add $2 type bridge; ip addr add $3 dev $2; ip link set $2 up
    ip link add v0 type veth peer name v1; ip link set v0 master $2 up; ip link set v1 up; ip route add default via 10.77.0.1"
}
"""


class CheckOverTcp(JobTest):
    def on_hosts(self, preparation: str, *command: Word) -> Job:
        return self.execute([TESTS / "lab" / "with-hosts", 2, "sh", "-ec", f'{BRIDGES}{preparation}\nexec "$@"', "sh", *command])

    def check(self, preparation: str, hosts: str = "node0,node1", ranks: int = 2) -> tuple[Job, Json]:
        job = self.on_hosts(preparation, *STACKS["ompi4"].launch(ranks, "-H", hosts, "--mca", "oob_tcp_if_include", "10.77.0.0/24", *CHECK))
        return job, json.loads(job.stdout)

    def failures(self, found: Json) -> dict[tuple[int, str], str]:
        return {(path["to"], path["interface"]): path["reason"] for link in found["links"] for path in link.get("paths", []) if path["state"] != "ok"}

    def test_a_good_interface(self) -> None:
        job, found = self.check("", hosts="node0:2,node1:2", ranks=4)
        self.assertEqual((job.status, found["settings"], self.failures(found)), (0, {}, {}), job)
        self.assertIn(found["outcome"], ("ok", "slow"), job)  # the test hosts share their processors
        self.assertEqual([host["ranks"] for host in found["hosts"]], [[0, 1], [2, 3]])
        self.assertEqual([link["transport"] for link in found["links"]], ["shm", *["tcp"] * 4, "shm"])
        self.assertTrue(all(link["latency_us"] > 0 and link["bandwidth_mb_per_s"] > 0 for link in found["links"]))
        self.assertEqual([(path["to"], path["address"]) for path in found["links"][1]["paths"]], [(2, "10.77.0.11"), (0, "10.77.0.10")])

    def test_private_bridges(self) -> None:
        job, found = self.check("bridge node0 docker0 172.17.0.1/16; bridge node1 virbr0 192.168.122.1/24")
        self.assertEqual((job.status, found["outcome"]), (0, "partial"), job)
        self.assertEqual(set(self.failures(found)), {(0, "docker0"), (1, "virbr0")})
        self.assertEqual(found["settings"], {"OMPI_MCA_btl_tcp_if_include": "eth0", "UCX_NET_DEVICES": "eth0"})

    def test_one_address_on_both_hosts_and_different_names(self) -> None:
        job, found = self.check("""on-host node1 'ip link set eth0 down; ip link set eth0 name ens3; ip link set ens3 up'
            bridge node0 docker0 172.17.0.1/16; bridge node1 docker0 172.17.0.1/16""")
        self.assertIn("both hosts have this address", self.failures(found)[0, "docker0"], job)
        self.assertEqual(found["settings"], {"OMPI_MCA_btl_tcp_if_include": "10.77.0.0/24", "UCX_NET_DEVICES": "ens3,eth0"})

    if FULL:  # it waits for data that never comes
        def test_large_packets_are_lost(self) -> None:
            job, found = self.check("for host in node0 node1; do on-host $host 'ip link set eth0 mtu 9000 gso_max_segs 1'; done")
            self.assertEqual((job.status, found["outcome"]), (3, "broken"), job)
            self.assertIn("compare the MTUs", self.failures(found)[1, "eth0"])

    def test_a_stranger_is_told_nothing_and_disturbs_nothing(self) -> None:
        job = self.on_hosts("", sys.executable, TESTS / "e2e" / "check_stranger.py", RANKTAPE)
        self.assertEqual(json.loads(job.stdout), {"told": [], "outcome": "ok", "ports": []}, job)


class Demo(JobTest):
    def test_each_failure_happens_and_is_diagnosed(self) -> None:
        job = self.execute([RANKTAPE, "demo", "-o", "shown"])
        self.assertEqual(job.status, 0, job)
        for name, kind in (("vanished-segment", "segment-gone"), ("stale-mkey", "stale-mkey"), ("stalled-flush", "flush-stalled")):
            finding = report(self.work / "shown" / name)["findings"][0]
            self.assertEqual((finding["kind"], finding["culprits"]), (kind, [1]))
            self.assertTrue(finding["where"][0]["file"].endswith("demo_ranks.cpp"), finding)
        self.assert_nothing_left(job)

    def test_an_unknown_name(self) -> None:
        done = ranktape("demo", "nothing")
        self.assertEqual(done.returncode, 2)
        self.assertIn("vanished-segment", done.stderr)


if __name__ == "__main__":
    main()
