"""A job that fills the disk of its recording, and then fails."""

import json

from cluster import LAUNCHERS, ClusterTest, line
from harness import RANKTAPE, Job, main
from shell import ScriptTest, collect, launch, run

OMPI4 = LAUNCHERS["ompi4"]
SMALL_DISK = "mkdir recording; mount -t tmpfs none recording -o size=2m"
FILL = "cat /dev/zero >recording/filler 2>/dev/null"


class OnOneHost(ScriptTest):
    """The job also takes the space that was reserved, and every inode, so the recording accepts nothing more."""

    def fail_on_a_full_disk(self, failing_job: str) -> Job:
        fill = f"rm recording/requests/reserve; {FILL}; seq 99 | sed s,^,recording/, | xargs touch 2>/dev/null"
        job = self.script(f"""{SMALL_DISK},nr_inodes=50
            {run(f'{fill}; {failing_job}', '--on-hang', 'kill')}; echo status $?
            {RANKTAPE} report --json recording >while-full.json
            rm recording/filler recording/[0-9]*; {collect('env')}; cp -r recording copy""")
        job.recording = self.work / "copy"
        self.assertRegex(job.stderr, r"could not be written to it, and was read from /dev/shm/")
        self.assertEqual(json.loads((self.work / "while-full.json").read_text())["findings"], job.report()["findings"])
        self.assertIn(f"status {json.loads((job.recording / 'job.json').read_text())['status']}\n", job.stdout)
        self.assert_nothing_left(job)
        return job

    def test_a_crash(self) -> None:
        job = self.fail_on_a_full_disk(launch(2, "crash.c", "segv"))
        self.assert_points_at(self.assert_diagnosed(job, "crash", "signal", [1]), "crash.c", "segv")

    def test_a_hang(self) -> None:
        job = self.fail_on_a_full_disk(launch(2, "deadlock.c"))
        self.assertEqual(self.assert_diagnosed(job, "hang", "deadlock", [0, 1])["confidence"], "proven")
        self.assertIn("status 124\n", job.stdout)
        self.assert_has_place(job.stack_of(1), "deadlock.c", "recv")


class OnSeveralHosts(ClusterTest):
    def test_a_hang_is_ended_and_collected(self) -> None:
        job_line = line(*OMPI4.launch("deadlock.c", hosts=2))
        script = f"""{self.run_line(['sh', '-c', f'{FILL}; {job_line}'], '--on-hang', 'kill')}; echo status $?
            rm recording/filler; {collect('mpirun.mpich', '-hosts', 'node0,node1')}
            {RANKTAPE} timeline recording | grep -c 'call.begin.*MPI_Recv'; cp -r recording copy"""
        job = self.start_script(script, OMPI4, hosts=2, before=SMALL_DISK, recording=self.work / "copy").finish()
        self.assertEqual(job.stdout.splitlines()[-2:], ["status 124", "2"], job)
        self.assert_points_at(self.assert_diagnosed(job, "hang", "deadlock", [0, 1]), "deadlock.c", "recv")
        self.assertIn("disk or quota was full", job.stderr)
        self.assert_hosts_are_clean(job)


if __name__ == "__main__":
    main()
