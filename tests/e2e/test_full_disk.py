"""A job that fills the disk of its recording, and then fails."""

from cluster import LAUNCHERS, ClusterTest, line
from harness import RANKTAPE, main
from shell import collect

OMPI4 = LAUNCHERS["ompi4"]
SMALL_DISK = "mkdir recording; mount -t tmpfs -o size=2m none recording"
FILL = "cat /dev/zero >recording/filler 2>/dev/null"


class OnSeveralHosts(ClusterTest):
    def test_a_hang_is_ended_and_collected(self) -> None:
        job_line = line(*OMPI4.launch("deadlock.c", hosts=2))
        script = f"""{self.run_line(['sh', '-c', f'{FILL}; {job_line}'], '--on-hang', 'kill')}; echo status $?
            rm recording/filler; {collect('mpirun.mpich', '-hosts', 'node0,node1')}
            {RANKTAPE} timeline recording | grep -c 'call.begin.*MPI_Recv'; cp -r recording copy"""
        job = self.start_script(script, OMPI4, hosts=2, before=SMALL_DISK, recording=self.work / "copy").finish()
        self.assertEqual(job.stdout.splitlines()[-2:], ["status 124", "2"], job)
        self.assert_points_at(self.assert_diagnosed(job, "hang", "deadlock", [0, 1]), "deadlock.c", "recv")
        self.assert_hosts_are_clean(job)


if __name__ == "__main__":
    main()
