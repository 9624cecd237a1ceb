"""Jobs on test hosts, node0 and up, which share all files but /dev/shm."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import RANKTAPE, Job, JobTest
from stacks import STACKS, TESTS, Stack, Word

LAB = TESTS / "lab"
OVER_TCP = {"UCX_TLS": "tcp,self"}
ON_UCX = {"OMPI_MCA_pml": "ucx", "OMPI_MCA_pml_ucx_tls": "any", "OMPI_MCA_pml_ucx_devices": "any", "OMPI_MCA_osc": "ucx"}


@dataclass(frozen=True)
class Launcher:
    stack: Stack
    slurm_mpi: str = ""

    def launch(self, program: Word, *arguments: Word, hosts: int = 3, each: int = 1, options: Sequence[Word] = ()) -> list[Word]:
        """Of a source in tests/programs, or of a command."""
        command = [self.stack.compile(program) if str(program).endswith(".c") else program, *arguments]
        if self.slurm_mpi:
            return ["env", *(f"{name}={value}" for name, value in {**OVER_TCP, **ON_UCX}.items()),
                    "srun", f"--mpi={self.slurm_mpi}", "-N", hosts, f"--ntasks-per-node={each}", *options, *command]
        names = ",".join(f"node{i}:{each}" for i in range(hosts))
        place = ["-hosts", names] if self.stack.mpi == "mpich" else ["-H", names, "--bind-to", "none", "--mca", "mpi_yield_when_idle", 1]
        return self.stack.launch(hosts * each, *place, *self.stack.export("UCX_TLS", OVER_TCP["UCX_TLS"]), *options, *command)


LAUNCHERS = {
    "ompi4": Launcher(STACKS["ompi4-ucx"]),
    "ompi5": Launcher(STACKS["ompi5-ucx"]),
    "hydra": Launcher(STACKS["mpich"]),
    "srun_pmix": Launcher(STACKS["ompi4"], "pmix"),
    "srun_pmi2": Launcher(STACKS["mpich"], "pmi2"),
}


def line(*words: Word) -> str:
    return shlex.join(map(str, words))


class ClusterTest(JobTest):
    def run_line(self, launch: Sequence[Word], *options: Word, name: str = "recording") -> str:
        return line(RANKTAPE, "run", "-o", name, *options, "--", *launch)

    def start_script(self, script: str, launcher: Launcher, hosts: int = 3, before: str = "", **settings: Any) -> Job:
        """The script runs on the login host. What the hosts then have in /dev/shm is listed in `left`.

        `before` runs before the hosts exist, so they share what it mounts.
        """
        if launcher.stack.why_missing:
            self.skip(launcher.stack.why_missing)
        nodes = " ".join(f"node{i}" for i in range(hosts))
        listing = f"for host in {nodes}; do on-host $host ls /dev/shm; done | grep ranktape- >left"
        slurm = [LAB / "with-slurm"] if launcher.slurm_mpi else []
        whole = f"{script}\nstatus=$?\nfor i in $(seq 200); do {listing} || break; sleep 0.05; done; exit $status"
        prepared = ["bash", "-c", f'{before}\nexec "$@"', "bash"] if before else []
        return self.start([*prepared, LAB / "with-hosts", hosts, *slurm, "bash", "-c", whole], limit_s=150, **settings)

    def record_on(self, launcher: Launcher, launch: Sequence[Word], *options: Word, before: str = "", hosts: int = 3) -> Job:
        job = self.start_script(f"{before}\n{self.run_line(launch, *options)}", launcher, hosts).finish()
        self.assert_hosts_are_clean(job)
        return job

    def assert_hosts_are_clean(self, job: Job) -> None:
        self.assertEqual((self.work / "left").read_text(), "", job)

    def hiding(self, directory: Path, *hosts: str) -> str:
        return "\n".join(line("on-host", host, line("mount", "-t", "tmpfs", "none", directory)) for host in hosts)
