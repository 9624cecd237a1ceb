"""`check` and `demo`, which need no MPI. test_verbs.py has the check over verbs."""

import json

from harness import RANKTAPE, JobTest, main, on_stacks, ranktape, report
from stacks import STACKS, TESTS, Stack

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

    def test_hosts_without_verbs_are_untested(self) -> None:
        launch = STACKS["ompi4"].launch(4, "-H", "node0:2,node1:2", *CHECK)
        job = self.execute([TESTS / "lab" / "with-hosts", 2, *launch])
        found = json.loads(job.stdout)
        self.assertEqual((job.status, [host["ranks"] for host in found["hosts"]]), (0, [[0, 1], [2, 3]]), job)
        self.assertEqual([link["ranks"] for link in found["links"] if link["state"] != "untested"], [[0, 1], [2, 3]])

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
