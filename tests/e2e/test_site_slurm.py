"""The recipe of docs/administration.md, on batch jobs that know nothing of ranktape."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from cluster import LAB, line
from harness import JobTest, main
from stacks import BUILD, STACKS

USERS = {"user1": 4001, "user2": 4002, "helper": 4003}
SUPPORT = 4100
SRUN = "srun --mpi=pmix"
ABORT = "srun /usr/bin/python3 -c 'import os; os.environ[\"SLURM_PROCID\"] == \"1\" and os.abort()'"
UNSHARE = "/usr/bin/unshare --user --map-current-user --keep-caps"

# User, options of sbatch, script, and the kind that it must be listed with.
JOBS = [
    ("user1", "", f"{SRUN} ../hello", None),
    ("user1", "--export=NONE", f"{SRUN} ../hello; {SRUN} ../hello", None),
    ("user1", "", "mpirun.openmpi ../hello", None),
    ("user1", "", "for i in $(seq 20); do srun hostname; done; srun sh -c '[ $SLURM_PROCID = 0 ] || exec sleep 1'", None),
    ("user1", "", "echo no step", None),
    ("user1", "", f"{SRUN} ../crash segv", "signal"),
    ("user1", "--export=NONE", f"{SRUN} ../deadlock", "deadlock"),
    ("user1", "", "mpirun.openmpi ../crash segv", "signal"),
    ("user1", "--export=ALL,RANKTAPE_DISABLE=1", ABORT, None),
    ("user1", "-o %N-%3j-%t.out", f"{SRUN} ../hello; {SRUN} ../crash abrt 2>/dev/null", "signal"),
    # The watcher ends with its PID namespace, as it does with a cgroup, so this one is left to the epilog.
    ("user2", "--export=NONE", f"{SRUN} {UNSHARE} --pid --fork --mount-proc ../hello", None),
    ("user2", "--export=NONE", "srun /usr/bin/python3 -c pass", None),
    ("user2", "", "srun -N1 -n1 sleep 1 & srun -N1 -n1 sleep 1; wait", None),
    ("user2", "--export=NONE", f"{SRUN} ../crash segv", "signal"),
    ("user2", "", "mpirun.openmpi ../deadlock", "deadlock"),
    ("user2", "--export=NONE", ABORT, "signal"),
    ("user2", "--export=NONE", "SLURM_EXPORT_ENV=ALL mpirun.openmpi ../hello", None),
    ("user2", "", f"{SRUN} {UNSHARE} --mount sh -c 'mount -t tmpfs none /dev/shm && exec ../crash segv'", "signal"),
    ("user2", "--export=NONE", f"../prefix/bin/ranktape run -- {SRUN} ../crash segv", "signal"),
    ("user2", "--export=NONE", f"touch ../user2/.ranktape-disable; {ABORT}; rm ../user2/.ranktape-disable", None),
]


def as_user(name: str) -> str:
    return f"setpriv --reuid {name} --regid {USERS[name]} --init-groups env HOME=$PWD/{name} USER={name}"


class Recipe(JobTest):
    def install(self) -> Path:
        prefix = self.work / "prefix"
        subprocess.run(["cmake", "--install", BUILD, "--prefix", prefix], check=True, capture_output=True)
        recordings = self.work / "résultats"
        recordings.mkdir()
        os.chown(recordings, 0, SUPPORT)
        recordings.chmod(0o1777)
        (prefix / "etc").mkdir()
        (prefix / "etc/ranktape.conf").write_text(f"output-pattern = {recordings}/%u-%J\ngroup = support\non-hang = kill\n"
                                                  "ignore = shared-processor,slow-rank,slow-link,slow-transport\n")
        return prefix

    def add_users(self) -> str:
        """Gives the commands that make them known, on the test's hosts only."""
        passwd, group = Path("/etc/passwd").read_text(), Path("/etc/group").read_text()
        for name, number in USERS.items():
            (self.work / name).mkdir()
            os.chown(self.work / name, number, number)
            passwd += f"{name}:x:{number}:{number}::{self.work / name}:/bin/bash\n"
            group += f"{name}:x:{number}:\n"
        (self.work / "passwd").write_text(passwd)
        (self.work / "group").write_text(f"{group}support:x:{SUPPORT}:helper\n")
        return "mount --bind passwd /etc/passwd; mount --bind group /etc/group"

    def test_twenty_jobs_of_two_users(self) -> None:
        if os.geteuid() != 0:
            self.skip("needs root")
        self.work.parent.chmod(0o755)
        prefix = self.install()
        for name in ("hello", "crash", "deadlock"):
            shutil.copy(STACKS["ompi4"].compile(f"{name}.c"), self.work / name)
        users = self.add_users()
        script = ['chmod o+x "$HOSTS_DIR" "$HOSTS_DIR/.." "$HOSTS_DIR/../.."; chmod 1777 "$TMPDIR"']
        for number, (user, options, commands, _) in enumerate(JOBS, 1):
            (self.work / f"{number}.sh").write_text(f"#!/bin/sh\nexport PATH\n{commands}\n")
            script.append(f"{as_user(user)} sbatch -N2 -n2 --exclusive --time 1 -D $PWD/{user} {options} {number}.sh")
        script.append('while [ -n "$(squeue --noheader)" ]; do sleep 0.5; done')
        script.append("for host in node0 node1; do on-host $host ls /dev/shm; done | grep ranktape- >left")
        script += [f"{as_user(name)} prefix/bin/ranktape list --json résultats >{name}.json" for name in USERS]
        hooks = prefix / "share/ranktape/slurm"
        job = self.execute(["bash", "-c", f"{users}; exec {line(LAB / 'with-hosts', 2, LAB / 'with-slurm', 'bash', '-c', chr(10).join(script))}"],
                           env={"SLURM_LAB_SETTINGS": f"TaskProlog={hooks}/task-prolog\nTaskEpilog={hooks}/task-epilog\nSchedulerParameters=batch_sched_delay=0,sched_interval=1",
                                "RANKTAPE_CONFIG": "", "RANKTAPE_IGNORE": ""}, limit_s=400)
        self.assertEqual(job.status, 0, job)

        def seen_by(name: str) -> list[tuple[int, str, str]]:
            found = json.loads((self.work / f"{name}.json").read_text())["recordings"]
            return sorted((int(one["job"]["id"] or 0), one["job"]["user"], one["damage"] or one["kind"]) for one in found)

        failed = [(number, user, kind) for number, (user, _, _, kind) in enumerate(JOBS, 1) if kind]
        self.assertEqual(seen_by("helper"), failed)
        for name in ("user1", "user2"):
            self.assertEqual(seen_by(name), [one for one in failed if one[1] == name])
        self.assertEqual(len(list((self.work / "résultats").iterdir())), len(failed))
        self.assertEqual((self.work / "left").read_text(), "")
        for number, (user, options, _, kind) in enumerate(JOBS, 1):
            output = (self.work / user / (f"node0-{number:03}-0.out" if "-o " in options else f"slurm-{number}.out")).read_text()
            if kind:
                self.assertRegex(output, rf"(CRASH|HANG) +{kind}", number)
                self.assertEqual(output.count("Recording: "), 1, output)
            else:
                self.assertNotRegex(output, "ranktape:|execve", number)
                self.assertEqual(output.count("sum 1\n"), JOBS[number - 1][2].count("hello"), output)


if __name__ == "__main__":
    main()
