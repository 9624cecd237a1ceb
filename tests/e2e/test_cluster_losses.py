"""What is left when hosts, watchers or the shared file system are missing."""

from cluster import LAUNCHERS, ClusterTest, line
from harness import FULL, RANKTAPE, main
from scenarios import EAGER_KILL
from stacks import BUILD

OMPI4, HYDRA, SRUN = (LAUNCHERS[name] for name in ("ompi4", "hydra", "srun_pmix"))
DEADLOCK = "deadlock_probes.c"
UNTIL_FOUND = "until [ -e found ]; do sleep 0.1; done"
# Of the test's own hosts, by their network namespace.
PROCESSES_OF = 'processes_of() { pgrep --ns "$(cat "$HOSTS_DIR/$1.pid")" --nslist net "${@:2}" | grep -vx "$(cat "$HOSTS_DIR/$1.pid")"; }'
UNTIL_READY = '''until [ "$(grep -c 'is ready' output)" = 3 ] && [ "$(ls recording/*.state | wc -l)" = 3 ] &&
    [ "$(%s report --json recording | grep -c '"call": "MPI_Barrier",')" -ge 4 ]; do sleep 0.1; done 2>/dev/null''' % RANKTAPE


class Losses(ClusterTest):
    def submit(self, sbatch_options: str, then: str) -> None:
        self.make_gate()
        (self.work / "batch").write_text(f"#!/bin/sh\nexec {self.run_line(SRUN.launch('held_up.c'), '--hang-after', '1h')}\n")
        job = self.start_script(f"sbatch -Q -N3 -o output {sbatch_options} batch; {then}; while squeue -h | grep -q .; do sleep 0.1; done", SRUN).finish()
        found = job.report()
        self.assertEqual(found["outcome"], "interrupted", job)
        self.assertRegex(" ".join(found["notes"]), r"Rank [01] has waited .* for rank 2, which is outside MPI")
        self.assert_has_place(found["ranks"][2]["stack"], "held_up.c", "gate")

    def test_scancel(self) -> None:
        self.submit("", f"{UNTIL_READY}; until {RANKTAPE} top recording | grep -qE 'waited ([3-9]|[0-9][0-9])'; do sleep 0.1; done; scancel 1")

    if FULL:  # Slurm's least limit is a minute, and ends a job just as scancel does
        def test_time_limit(self) -> None:
            self.submit("--time 1", "true")

    def test_all_ranks_and_watchers_are_killed_at_once(self) -> None:
        job = self.start_script(f"""{PROCESSES_OF}
            {self.run_line(OMPI4.launch(DEADLOCK), '--on-finding', 'touch found')} & {UNTIL_FOUND}
            kill -KILL $! $(pgrep -P $!) $(for host in node0 node1 node2; do processes_of $host; done)
            {RANKTAPE} report recording; on-host node1 ls /dev/shm
            {self.run_line(OMPI4.launch('hello.c'), name='next')}""", OMPI4).finish()
        self.assertRegex(job.stdout, r"(?s)HANG +deadlock \(proven\).*Ranks 1,2.*\nranktape-")
        self.assert_diagnosed(job, "hang", "deadlock", [1, 2])
        self.assert_hosts_are_clean(job)

    def test_a_lost_host(self) -> None:
        self.make_gate()
        for launcher in (OMPI4, HYDRA):
            job = self.start_script(f"""{PROCESSES_OF}
                rm -rf recording; {self.run_line(launcher.launch('held_up.c'))} >output & {UNTIL_READY}
                kill -KILL $(processes_of node1 -x ranktape); kill -KILL $(processes_of node1)
                on-host node1 'rm -r /dev/shm/ranktape-*'; wait $!""", launcher).finish()
            self.assertIn("Host node1 was lost", self.assert_diagnosed(job, "crash", "rank-killed", [1])["summary"])
            self.assert_has_place(job.stack_of(2), "held_up.c", "gate")

    def test_a_host_that_stops_writing_is_no_hang(self) -> None:
        open_gate = self.make_gate()
        job = self.start_script(f"""{PROCESSES_OF}
            {self.run_line(OMPI4.launch('held_up.c'), '--on-hang', 'kill')} >output & {UNTIL_READY}
            watcher=$(processes_of node0 -x ranktape); kill -STOP $watcher; echo stopped
            while processes_of node0 -x held_up >/dev/null; do sleep 0.1; done; kill -CONT $watcher; wait $!""", OMPI4)
        job.await_stdout("stopped")
        open_gate()
        self.assert_healthy(job.finish())

    def test_collect_rescues_tapes_whose_watcher_was_killed(self) -> None:
        open_gate = self.make_gate()
        job = self.start_script(f"""{PROCESSES_OF}
            {self.run_line(OMPI4.launch('held_up.c'))} >output & {UNTIL_READY}
            kill -KILL $(processes_of node2 -x ranktape); echo killed; wait $!
            {line(RANKTAPE, 'collect', 'recording', '--', 'mpirun.mpich', '-hosts', 'node0,node1,node2')}""", OMPI4)
        job.await_stdout("killed")
        job.await_stderr("the watcher on node2 has stopped writing, so a hang that involves its ranks may go unnoticed")
        open_gate()
        self.assertIn("the watcher on node2 fell silent", job.finish().stderr)
        self.assert_healthy(job)
        self.assert_hosts_are_clean(job)

    def test_collect_without_a_shared_file_system(self) -> None:
        for launcher, collector in ((OMPI4, ["mpirun.openmpi", "--tag-output", "-H", "node1:2,node2:2"]), (SRUN, ["srun", "--label", "-N3"])):
            job = self.start_script(f"""rm -rf recording; {self.hiding(self.work, 'node1', 'node2')}
                {self.run_line(launcher.launch('rounds.c'), '--inject', 'segv:MPI_Send,rank=2', *EAGER_KILL[:2])}
                for host in node1 node2; do while on-host $host ls /dev/shm | grep -q 'ranktape-[^.]*$'; do sleep 0.1; done; done
                {line(RANKTAPE, 'collect', 'recording', '--', *collector)}""".replace("srun --mpi", "srun -K --mpi"), launcher).finish()
            self.assertRegex(job.stderr, r"(?s)lacks ranks 1,2.*ranktape collect.*hosts answered, and recording now has 3 ranks\n")
            self.assert_points_at(self.assert_diagnosed(job, "crash", "signal", [2]), "rounds.c", "send")
            self.assert_hosts_are_clean(job)

    def test_a_host_where_ranktape_is_not_installed(self) -> None:
        hidden = f"{self.hiding(BUILD / 'lib', 'node1')}\n{self.hiding(BUILD / 'bin', 'node1')}\nrm -rf recording"
        for launcher in (OMPI4, HYDRA, *[LAUNCHERS["ompi5"], SRUN] * FULL):
            job = self.record_on(launcher, launcher.launch("true"), before=hidden)
            self.assertEqual(job.status, 0, job)
            self.assertIn(f"not installed there at the same path, so {BUILD}/lib/libranktape.so is missing", job.stderr)
        job = self.start_script(f"{self.hiding(BUILD / 'bin', 'node1')}\n{RANKTAPE} collect recording -- mpirun.mpich -hosts node0,node1", HYDRA).finish()
        self.assertIn(f"not installed at {RANKTAPE} on node1", job.stderr)


if __name__ == "__main__":
    main()
