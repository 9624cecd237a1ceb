"""Jobs on several hosts, under each launcher."""

import json

from cluster import LAUNCHERS, ClusterTest, Launcher, line
from harness import FULL, RANKTAPE, main, own_lines, report
from scenarios import EAGER_KILL, PLAIN_KILL
from stacks import STACKS, compile_plain

OMPI4 = LAUNCHERS["ompi4"]


class EachLauncher:
    launcher: Launcher

    def test_healthy(self) -> None:
        job = self.record_on(self.launcher, self.launcher.launch("rounds.c"))
        self.assert_healthy(job)
        self.assertEqual([rank["host"] for rank in job.report()["ranks"]], ["node0", "node1", "node2"])
        self.assertEqual((len(own_lines(job)), len(list(job.recording.iterdir()))), (1, 4), job)

    def test_deadlock(self) -> None:
        job = self.record_on(self.launcher, self.launcher.launch("deadlock_probes.c"), *PLAIN_KILL)
        self.assertEqual((self.assert_diagnosed(job, "hang", "deadlock", [1, 2])["confidence"], job.status), ("proven", 124))
        self.assertTrue(all(rank["stack"] for rank in job.report()["ranks"] if rank["state"] != "finished"), job)

    def test_stalled_flush(self) -> None:
        job = self.record_on(self.launcher, self.launcher.launch("flush_target_asleep.c"), *EAGER_KILL)
        self.assert_points_at(self.assert_diagnosed(job, "hang", "flush-stalled", [1]), "flush_target_asleep.c", "cause")

    def test_crash(self) -> None:
        job = self.record_on(self.launcher, self.launcher.launch("rounds.c"), "--inject", "segv:MPI_Send,rank=2,after=4", *PLAIN_KILL)
        self.assert_points_at(self.assert_diagnosed(job, "crash", "signal", [2]), "rounds.c", "send")


for name, launcher in LAUNCHERS.items():
    # Across hosts, MPICH 4.0 now and then really hangs in MPI_Finalize. bench/mpich-finalize catches that.
    left_out = {"test_healthy": None} if launcher.stack.mpi == "mpich" else {}
    if name == "srun_pmi2" and not FULL:
        left_out |= {"test_stalled_flush": None, "test_crash": None}
    globals()[name] = type(name, (EachLauncher, ClusterTest), {"launcher": launcher, **left_out})


class Launches(ClusterTest):
    def test_a_batch_script_with_a_wrapper_and_two_jobs(self) -> None:
        srun = LAUNCHERS["srun_pmix"]
        (self.work / "steps").write_text(f"{line(*srun.launch('hello.c'))}\n"
                                         f"{line(*srun.launch('sh', '-c', srun.stack.compile('deadlock_probes.c')))}\n")
        (self.work / "batch").write_text(f"#!/bin/sh\n{self.run_line(['sh', 'steps'], *PLAIN_KILL)}\necho status $?\n")
        job = self.start_script("sbatch -Q -N3 -o log batch; until grep -s ^status log; do sleep 0.1; done", srun).finish()
        self.assertEqual((self.assert_diagnosed(job, "hang", "deadlock", [1, 2])["world"], job.stdout), (1, "status 124\n"))
        self.assert_hosts_are_clean(job)

    def test_the_users_own_variables_and_preload(self) -> None:
        mine = compile_plain("plugin.c", "-shared", "-fPIC", name="libmine.so")
        for launcher, options in ((LAUNCHERS["ompi5"], ["-x", f"LD_PRELOAD={mine}"]), (OMPI4, ["-x", f"LD_PRELOAD={mine}"])):
            job = self.record_on(launcher, launcher.launch("print_variable.c", "LD_PRELOAD", options=options), "-o", launcher.stack.mpi)
            self.assertEqual((job.stdout.count(str(mine)), report(self.work / launcher.stack.mpi)["outcome"]), (3, "healthy"), job)

    def test_open_mpis_list_of_variables_is_left_alone(self) -> None:
        stack = STACKS["ompi4"]
        launch = stack.launch(2, "-H", "node0,node1", "--mca", "mca_base_env_list", "MINE=yes", stack.compile("print_variable.c"), "MINE")
        job = self.record_on(OMPI4, launch)
        self.assert_healthy(job)
        self.assertEqual(job.stdout, "yes\nyes\n")

    def test_two_jobs_at_once_and_a_report_from_the_login_host(self) -> None:
        hung = self.run_line(OMPI4.launch("deadlock_probes.c"), "--on-finding", "touch found")
        job = self.start_script(f"""{hung} & first=$!
            {self.run_line(OMPI4.launch('rounds.c'), name='second')}
            until [ -e found ]; do sleep 0.1; done
            {RANKTAPE} report --json recording >live.json; {RANKTAPE} top; kill $first; wait""", OMPI4).finish()
        live = json.loads((self.work / "live.json").read_text())
        self.assertEqual((live["findings"][0]["culprits"], [bool(rank["stack"]) for rank in live["ranks"]]), ([1, 2], [True] * 3), job)
        self.assertRegex(job.stdout, r"(?s)deadlock.*node2")
        second = report(self.work / "second")
        self.assertEqual((second["outcome"], len(second["ranks"])), ("healthy", 3))

    def test_one_stalled_rank_of_64(self) -> None:
        plain = Launcher(STACKS["ompi4"])
        launch = plain.launch("rounds.c", hosts=4, each=16)
        # On two cores, MPI_Init may take long enough to be suspected first.
        run = self.run_line(launch, "--inject", "stall:MPI_Allreduce,rank=41,after=1", "--hang-after", "5s", "--on-finding", "grep -q rank-outside && touch found")
        job = self.start_script(f"{run} & until [ -e found ]; do sleep 0.1; done; kill $!; wait", plain, hosts=4).finish()
        self.assertEqual(len(self.assert_diagnosed(job, "hang", "rank-outside", [41])["victims"]), 63)

    def test_skewed_clocks(self) -> None:
        (self.work / "etc").mkdir()
        (self.work / "etc" / "ld.so.preload").write_text(str(compile_plain("skew.c", "-shared", "-fPIC")))
        overlay = line("mount", "-t", "overlay", "-o", f"lowerdir={self.work}/etc:/etc", "none", "/etc")
        before = "\n".join(f"cp /etc/hosts etc; {line('on-host', host, overlay)}" for host in ("node1", "node2"))
        job = self.record_on(OMPI4, OMPI4.launch("rounds.c"), "--inject", "skip:MPI_Send,rank=1,after=19", *PLAIN_KILL, before=before)
        self.assertEqual((self.assert_diagnosed(job, "hang", "unmatched-message", [1, 2])["confidence"], job.report()["notes"][:-1]), ("proven", []))
        events = job.timeline("--layer", "mpi")
        sent = {(one["rank"], one["number"]): one["time_ns"] for one in events if (one["event"], one.get("call")) == ("call.begin", "MPI_Send")}
        flights = [one["time_ns"] - sent[one["peer"], one["number"]] for one in events if (one["event"], one.get("call")) == ("call.end", "MPI_Recv")]
        self.assertEqual((len(flights), [time for time in flights if not 0 <= time < 60e9]), (59, []))
        self.assertRegex(self.execute([RANKTAPE, "timeline", job.recording]).stderr, r"clocks of 3 hosts were aligned .* to within \d")


if __name__ == "__main__":
    main()
