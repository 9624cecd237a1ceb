"""Seeded faults in LAMMPS and HPCC: does the first finding name exactly the injected rank?

Six faults by default, and 200 with RANKTAPE_TEST_FULL=1. Each is a stall, kill or segv of a random rank, before a
random one of the calls that a first run shows the rank to make.
"""

import random
import re
from collections import Counter

from harness import FULL, JobTest, main
from stacks import STACKS, Word
from test_applications import HPCC_INPUT, MELT

FAULTS = 200 if FULL else 6
LEAST_SHARE = 0.98
RANKS = {"lammps": 4, "hpcc": 2}  # HPCC's latency benchmark crawls when ranks share a processor
CALLS = {
    "lammps": ["MPI_Send", "MPI_Irecv", "MPI_Wait", "MPI_Sendrecv", "MPI_Allreduce", "MPI_Bcast", "MPI_Barrier"],
    "hpcc": ["MPI_Send", "MPI_Recv", "MPI_Isend", "MPI_Irecv", "MPI_Wait", "MPI_Waitall", "MPI_Testany", "MPI_Iprobe", "MPI_Sendrecv",
             "MPI_Allreduce", "MPI_Reduce", "MPI_Bcast", "MPI_Barrier", "MPI_Alltoall", "MPI_Gather", "MPI_Comm_split"],
}
SETTINGS = {"env": {"OMP_NUM_THREADS": 1, "OPENBLAS_NUM_THREADS": 1}, "limit_s": 240}


class Campaign(JobTest):
    def command(self, application: str, stack: str) -> list[Word]:
        program = ["hpcc"] if application == "hpcc" else ["lmp", "-in", MELT, "-log", "none", "-screen", "none"]
        return STACKS[stack].launch(RANKS[application], *program)

    def calls_per_rank(self, application: str) -> dict[str, int]:
        rules = ";".join(f"delay:{call},for=0" for call in CALLS[application])
        job = self.record(self.command(application, "ompi4"), "--inject", rules, **SETTINGS)
        return {one["call"]: one["count"] // RANKS[application] for one in job.report()["injections"] if one["count"] >= RANKS[application]}

    def test_the_injected_rank_is_named(self) -> None:
        sizes = re.sub(r"(?m)^\d+(?= +Ns$)", "400", HPCC_INPUT.read_text())
        (self.work / "hpccinf.txt").write_text(re.sub(r"(?m)^\d+(?= +Ps$)", "1", sizes))
        counts = {application: self.calls_per_rank(application) for application in RANKS}
        fired, named, misses = Counter(), Counter(), []
        for seed in range(FAULTS):
            chance = random.Random(seed)
            application, action = list(RANKS)[seed % 2], ("stall", "kill", "segv")[seed % 3]
            rank, call = chance.randrange(RANKS[application]), chance.choice(sorted(counts[application]))
            rule = f"{action}:{call},rank={rank},after={int(chance.random() * counts[application][call])}"
            patience = ["--hang-after", "4s"] if action == "stall" else []
            job = self.record(self.command(application, chance.choice(["ompi4", "ompi4-ucx"])), "--inject", rule, "--on-hang", "kill", *patience, **SETTINGS)
            found = job.report()
            if found["injections"][0]["count"] == 0:
                continue
            fired[application, action] += 1
            if [finding["culprits"] for finding in found["findings"][:1]] == [[rank]]:
                named[application, action] += 1
            else:
                misses.append(f"seed {seed}, {rule}: {job.stderr[-1500:]}")
        print("\n| Application | Fault | Fired | Named |\n|---|---|---|---|")
        for key in sorted(fired):
            print(f"| {key[0]} | {key[1]} | {fired[key]} | {named[key]} |")
        print(*misses, sep="\n", flush=True)
        self.assertGreaterEqual(fired.total(), FAULTS // 2)
        self.assertGreaterEqual(named.total(), LEAST_SHARE * fired.total())


if __name__ == "__main__":
    main()
