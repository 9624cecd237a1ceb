"""`ranktape bisect` on real failures of libraries, hosts and settings."""

import json
import signal

from cluster import LAUNCHERS, ON_UCX, ClusterTest, Launcher, line
from harness import FULL, RANKTAPE, Job, JobTest, Json, main, output_of, report
from stacks import STACKS, Word

OMPI4 = STACKS["ompi4"]
FORCED = {"OMPI_MCA_coll_tuned_use_dynamic_rules": 1, "OMPI_MCA_coll_tuned_alltoall_algorithm": 5}  # for two ranks only
FEW_RUNS = [] if FULL else ["--runs", 4]  # enough for a likely cure, if the first candidate is right


def bisect(*words: Word) -> list[Word]:
    return [RANKTAPE, "bisect", "-o", "recording", "--json", *words]


def result_of(job: Job, status: int = 0) -> Json:
    assert job.status == status, job
    return json.loads(job.stdout)


class OnOneHost(JobTest):
    def test_a_crash_of_the_library_is_cured_and_the_result_joins_the_recording(self) -> None:
        job = self.execute(bisect("--", "mpirun.openmpi", "--oversubscribe", "-n", 2, OMPI4.compile("cure_swap.c")))
        result = result_of(job)
        self.assertEqual((result["cure"], result["confirmed"], result["trials"][0]["settings"]), ({"OMPI_MCA_osc": "^rdma"}, True, {}), job)
        self.assertRegex(job.stderr, r"(?s)run 2, OMPI_MCA_osc=\^rdma: passed.*odds that this is luck are 1 in \d{3}.*Cost: ")
        self.assertIn("the slot is free", (job.recording / "bisect-output.txt").read_text())
        self.assertEqual([path for path in job.recording.iterdir() if path.is_dir()], [])
        self.assert_nothing_left(job)
        self.assertEqual(self.execute(["sh", "-c", result["line"]]).status, 0)

        output_of("bundle", "-o", self.work / "bundle", job.recording)
        for source in (job.recording, self.work / "bundle"):
            self.assertEqual((report(source)["outcome"], report(source)["bisect"]["trials"]), ("crash", result["trials"]))
            for options in ([], ["--markdown"]):
                self.assertIn("CURE  OMPI_MCA_osc=^rdma", output_of("report", *options, source))

    def test_a_setting_on_the_launch_line_is_named_and_taken_off(self) -> None:
        stack = STACKS["mpich"]
        forced = stack.export("MPIR_CVAR_ALLTOALL_INTRA_ALGORITHM", "pairwise_sendrecv_replace")
        job = self.execute(bisect(*FEW_RUNS, "--", "mpirun.mpich", *forced, "-n", 2, stack.compile("cure_exchange.c")),
                           env={"MPIR_CVAR_COLLECTIVE_FALLBACK": "error"})
        result = result_of(job)
        self.assertEqual(result["cure"], {"MPIR_CVAR_ALLTOALL_INTRA_ALGORITHM": "auto"}, job)
        self.assertIn(f"launch line overrides this setting with `{line(*forced)}`", job.stderr)
        self.assertNotIn("pairwise", result["line"])

    def test_a_setting_that_a_script_overrides_counts_as_untested(self) -> None:
        launch = line("env", *(f"{name}={value}" for name, value in FORCED.items()), *OMPI4.launch(3, OMPI4.compile("cure_exchange.c")))
        result = result_of(self.execute(bisect("--runs", 2, "--", "sh", "-c", launch)))
        self.assertEqual((result["cure"], result["verdict"]), (None, "unfinished"))
        self.assertIn("overrides it, and gave ranks 0-2 OMPI_MCA_coll_tuned_alltoall_algorithm=5", result["trials"][1]["not_tested"])

    def test_a_deadlock_of_the_program_costs_one_run(self) -> None:
        job = self.execute(bisect("--", *OMPI4.launch(2, OMPI4.compile("deadlock_past_eager.c"))))
        result = result_of(job)
        self.assertEqual((result["cure"], result["verdict"], [trial["runs"] for trial in result["trials"]]), (None, "program", [1]))
        self.assertIn("the fault is the program's", job.stderr)

    def test_a_job_that_does_not_fail_gets_its_input_each_time_and_leaves_nothing(self) -> None:
        (self.work / "input").write_text("mesh\n")
        job = self.execute(["sh", "-c", f"{line(RANKTAPE, 'bisect', '--runs', 3, 'grep', 'mesh')} <input"])
        self.assertRegex(job.stdout, r"^ranktape: NO FAILURE .*\n  The job passed 3 runs")
        self.assertEqual((job.status, [path.name for path in self.work.iterdir()]), (0, ["input"]))

    def test_a_failure_without_ranks_shows_its_output(self) -> None:
        job = self.execute(bisect("--", "sh", "-c", "echo no such mesh; exit 3"))
        self.assertEqual((result_of(job)["verdict"], result_of(job)["trials"][0]["failure"]), ("nothing-to-try", "status 3"))
        self.assertRegex(job.stderr, r"(?s)\| no such mesh.*No rank was recorded")

    def test_an_interrupt_ends_the_run_and_shows_what_is_known(self) -> None:
        script = "if [ -e first ]; then sleep 1000 & touch second; wait; fi; touch first"
        job = self.start(bisect("--", "sh", "-c", script))
        job.await_true((self.work / "second").exists, "the second run")
        job.signal(signal.SIGINT)
        result = result_of(job.finish(), 128 + signal.SIGINT)
        self.assertEqual((result["trials"], result["stopped_by"]), ([{"settings": {}, "runs": 1, "failures": 0}], "it was interrupted by SIGINT"))
        self.assertEqual(job.left_processes, [])

    def test_the_budget_ends_a_run(self) -> None:
        job = self.execute(bisect("--budget", "0.3s", "--", "sleep", 1000))
        self.assertEqual((result_of(job)["stopped_by"], job.left_processes), ("the --budget was spent", []))

    def test_bad_input(self) -> None:
        for words, status, mention in (([], 2, "needs a command"), (["--runs", 0, "true"], 2, '--runs is "0"'),
                                       (["--budget", "soon", "true"], 2, "soon"), (["--hang-after", "1x", "true"], 2, "1x"),
                                       (["--rusn", 3, "true"], 2, "--rusn"), (["no-such-launcher"], 127, "no-such-launcher")):
            job = self.execute([RANKTAPE, "bisect", *words])
            self.assertEqual((job.status, job.stdout, list(self.work.iterdir())), (status, "", []), job)
            self.assertIn(mention, job.stderr)


class OnSeveralHosts(ClusterTest):
    def bisect_on(self, launcher: Launcher, before: str, *words: Word) -> Json:
        job = self.start_script(f"{before}\n{line(*bisect(*words))}", launcher, 2).finish()
        self.assert_hosts_are_clean(job)
        return result_of(job)

    def check_that_settings_arrive(self, name: str, in_script: bool = False) -> None:
        """UCX cannot connect the hosts with what its configuration file allows, and only a variable overrides that."""
        launcher = LAUNCHERS[name]
        stack = launcher.stack
        (self.work / "ucx.conf").write_text("UCX_TLS=self,posix\n")
        program = stack.compile("cure_exchange.c")
        launch = (["env", *(f"{variable}={value}" for variable, value in ON_UCX.items()), "srun", "--mpi=pmix", "-N", 2, program]
                  if launcher.slurm_mpi else stack.launch(2, "-H", "node0,node1", "--bind-to", "none", "-x", "HOME", program))
        result = self.bisect_on(launcher, "", "--", *(["sh", "-c", line(*launch)] if in_script else launch))
        self.assertEqual(result["cure"], {"UCX_TLS": "all"}, result)

    def test_settings_arrive_under_ompi4(self) -> None:
        self.check_that_settings_arrive("ompi4")

    if FULL:
        def test_settings_arrive_under_ompi5(self) -> None:
            self.check_that_settings_arrive("ompi5")

        def test_settings_arrive_under_srun(self) -> None:
            self.check_that_settings_arrive("srun_pmix")

        def test_settings_arrive_from_a_script_under_ompi4(self) -> None:
            self.check_that_settings_arrive("ompi4", in_script=True)

        def test_settings_arrive_from_a_script_under_ompi5(self) -> None:
            self.check_that_settings_arrive("ompi5", in_script=True)

        def test_a_bridge_that_leads_nowhere(self) -> None:
            script = ["echo 0 >/proc/sys/net/ipv4/ip_forward"]  # in the private network of the test hosts
            for host, name, address in (("node0", "docker0", "172.17.0.1/16"), ("node1", "virbr0", "192.168.122.1/24")):
                script.append(line("on-host", host, f"ip link add {name} type veth peer name other; ip addr add {address} dev {name}; "
                                   f"ip link set {name} up; ip link set other up; ip route add default via 10.77.0.1"))
            launch = ["mpirun.openmpi", "-H", "node0,node1", "-n", 2, OMPI4.compile("cure_exchange.c")]
            result = self.bisect_on(LAUNCHERS["ompi4"], "\n".join(script), "--hang-after", "5s", "--", *launch)
            self.assertEqual(result["cure"], {"OMPI_MCA_btl_tcp_if_include": "eth0"}, result)


if __name__ == "__main__":
    main()
