"""Fault rules: each action on a real job, seeds, and rules that are wrong."""

import re

from harness import RANKTAPE, Job, JobTest, main, on_stacks, own_lines, ranktape
from scenarios import EAGER_KILL, PLAIN_KILL
from stacks import SHMEM_STACKS, STACKS, UCX_STACKS, Stack, Word

POSIX = {"UCX_TLS": "posix,self"}


class Actions(JobTest):
    def inject(self, stack: Stack, rule: str, *arguments: Word, options: tuple[str, ...] = PLAIN_KILL) -> Job:
        return self.record(stack.launch(3, stack.compile("rounds.c"), *arguments), "--inject", rule, *options, env=POSIX)

    @on_stacks()
    def test_stall(self, stack: Stack) -> None:
        job = self.inject(stack, "stall:MPI_Allreduce,rank=2,after=10", options=EAGER_KILL)
        finding = self.assert_diagnosed(job, "hang", "rank-outside", [2])
        self.assert_points_at(finding, "rounds.c", "reduce")
        self.assertNotRegex(str(finding).replace(str(RANKTAPE.parent.parent), ""), r"(?i)inject|rule")
        self.assertIn("Injected: stall:MPI_Allreduce,rank=2,after=10 fired once on rank 2", job.stderr)
        events = [(event["event"], event["call"]) for event in job.timeline("--rank", 2, "--event", "call.begin,fault")]
        self.assertEqual((events.count(("call.begin", "MPI_Allreduce")), events[-1]), (10, ("fault.inject", "MPI_Allreduce")))

    @on_stacks()
    def test_kill(self, stack: Stack) -> None:
        self.assert_diagnosed(self.inject(stack, "kill:MPI_Send,rank=1,after=3"), "crash", "rank-killed", [1])

    @on_stacks()
    def test_segv(self, stack: Stack) -> None:
        job = self.inject(stack, " SEGV : mpi_send , Rank = 1 ")
        self.assert_points_at(self.assert_diagnosed(job, "crash", "signal", [1]), "rounds.c", "send")

    @on_stacks()
    def test_skip(self, stack: Stack) -> None:
        job = self.inject(stack, "skip:MPI_Send,rank=1,after=19")
        self.assert_diagnosed(job, "hang", "unmatched-message", [1, 2])

    @on_stacks()
    def test_fail(self, stack: Stack) -> None:
        job = self.inject(stack, "fail:MPI_Win_flush,rank=0,after=2,times=3", "window", options=())
        self.assertIn("3 failures", job.stdout)
        self.assertEqual([(one["count"], one["ranks"]) for one in job.report()["injections"]], [(3, [0])])

    @on_stacks()
    def test_fail_goes_through_the_error_handler(self, stack: Stack) -> None:
        finding = self.assert_diagnosed(self.inject(stack, "fail:MPI_Send,rank=1,after=5"), "error", "library-error", [1])
        self.assert_points_at(finding, "rounds.c", "send")
        self.assertIn("an error in MPI_Send", finding["summary"])

    @on_stacks(*UCX_STACKS)
    def test_truncate(self, stack: Stack) -> None:
        self.assert_diagnosed(self.inject(stack, "truncate:MPI_Send,rank=1,after=5"), "crash", "segment-gone", [1])

    @on_stacks("ompi4-ucx", "ompi5-ucx")
    def test_starve(self, stack: Stack) -> None:
        job = self.inject(stack, "starve:MPI_Send,rank=1,after=5", "window", options=EAGER_KILL)
        self.assertEqual(job.first_error()["kind"], "flush-stalled", job)
        self.assertIn(1, job.first_error()["culprits"])

    @on_stacks(*UCX_STACKS)
    def test_at_a_call_of_ucx_and_at_an_object(self, stack: Stack) -> None:
        job = self.inject(stack, "delay:ucp_tag_send_nbx,for=1us;delay:flush,for=1us;delay:segment,for=1us;delay:endpoint,for=1us", "window", options=())
        self.assert_healthy(job)
        counts = [one["count"] for one in job.report()["injections"]]
        self.assertTrue(counts[0] >= 60 and counts[1] >= 60 and all(counts), counts)

    @on_stacks(*SHMEM_STACKS)
    def test_in_openshmem(self, stack: Stack) -> None:
        job = self.record(stack.launch(2, stack.compile("shmem_tour.c")), "--inject", "stall:shmem_barrier_all,rank=1", *EAGER_KILL)
        self.assertEqual(job.first_error()["culprits"], [1], job)

    def test_revoke_in_the_transport(self) -> None:
        job = self.record([RANKTAPE, "check"], "--inject", "revoke:transport_send,rank=1")
        self.assert_diagnosed(job, "error", "stale-mkey", [1])
        self.assertRegex(job.stdout, "broken: rank 0 .* key is not one of a registered region")

    @on_stacks()
    def test_a_rule_that_never_fired(self, stack: Stack) -> None:
        job = self.inject(stack, "kill:MPI_Bcast", options=())
        self.assert_healthy(job)
        self.assertEqual(len(own_lines(job)), 1)
        self.assertIn("The rule kill:MPI_Bcast never fired.", job.stderr)


class Seeds(JobTest):
    def test_delays_shake_out_a_race_and_the_seed_repeats_it(self) -> None:
        stack = STACKS["mpich"]
        command, rule = stack.launch(3, stack.compile("race.c")), "delay:MPI_Send,rank=1,p=0.3,for=2s"
        found = self.record(command, "--repeat", 40, "--inject", rule)
        seed = re.search(r"1 of \d+ runs? failed .*, with --seed (\d+)", found.stderr)
        self.assertTrue(seed, found)
        again = self.record(command, "--on-hang", "kill", "--inject", rule, "--seed", seed[1])
        self.assertEqual((again.first_error()["kind"], again.report()["injections"][0]["count"]), ("unmatched-message", 1))


class WrongRules(JobTest):
    def test_they_are_refused_before_the_job_starts(self) -> None:
        for rule, words in {
            "stal:MPI_Send": "nearest is stall", "stall:MPI_Alreduce": "nearest is MPI_Allreduce", "stall:mkeys": "nearest is mkey",
            "stall:MPI_Send,rnak=1": "nearest is rank", "stall": "ACTION:POINT", "delay:MPI_Send,p=2": "probability",
            "delay:MPI_Send,p=0,5": "probability", "delay:MPI_Send,for=soon": "such as 500us", "stall:MPI_Send,rank=1,2": "a rule for each rank",
            "stall:MPI_Send,rank=-1": "one rank", "stall:MPI_Send,rank=1,rank=2": "once", "stall:MPI_Send,for=1s": "is a delay",
            "skip:ibv_reg_mr": "Use fail", "fail:shmem_put": "Use skip", "": "a rule", ";".join(["kill:flush"] * 17): "up to 16",
        }.items():
            with self.subTest(rule):
                done = ranktape("run", "-o", self.work / "recording", "--inject", rule, "--", "touch", self.work / "started")
                self.assertEqual((done.returncode, list(self.work.iterdir())), (125, []))
                self.assertIn(words, done.stderr)


if __name__ == "__main__":
    main()
