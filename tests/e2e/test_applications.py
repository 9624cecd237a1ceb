"""Real applications give the same results under ranktape, and no finding."""

import re
from pathlib import Path

from harness import JobTest, main, output_of
from stacks import STACKS

MELT = Path("/usr/share/lammps/examples/melt/in.melt")
HPCC_INPUT = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
LIMIT_S = 240


class Applications(JobTest):
    """Debian builds both applications for Open MPI 4."""

    def check_lammps(self, stack: str) -> None:
        command = STACKS[stack].launch(4, "lmp", "-in", MELT, "-log", "none")
        settings = {"env": {"OMP_NUM_THREADS": 1}, "limit_s": LIMIT_S}
        bare, job = self.execute(command, **settings), self.record(command, **settings)
        self.assert_healthy(job)
        steps = [re.findall(r"^ *\d+(?: +-?[\d.]+){5} *$", run.stdout, re.MULTILINE) for run in (bare, job)]
        self.assertEqual(len(steps[0]), 6, bare)
        self.assertEqual(steps[1], steps[0])
        # The duration comes after the place, although the name of a C++ function has parentheses.
        self.assertRegex(output_of("timeline", "--last", 200, job.recording), r"MPI_\w+ \(LAMMPS_NS::\S+\) \[")

    def take_hpcc_results(self) -> dict[str, str]:
        """Those that do not depend on speed, as HPL's rounding errors do."""
        output = self.work / "hpccoutf.txt"
        pattern = r"^(Success|CommWorldProcs|HPL_(?:N|[ABX]norm\w)|\w+_Errors|PTRANS_residual)=(.*)$"
        results = dict(re.findall(pattern, output.read_text(), re.MULTILINE))
        output.unlink()
        return results

    def check_hpcc(self, stack: str) -> None:
        # Two ranks and a small problem: the latency benchmark crawls when ranks share a processor.
        sizes = re.sub(r"(?m)^\d+(?= +Ns$)", "400", HPCC_INPUT.read_text())
        (self.work / "hpccinf.txt").write_text(re.sub(r"(?m)^\d+(?= +Ps$)", "1", sizes))
        command = STACKS[stack].launch(2, "hpcc")
        settings = {"env": {"OPENBLAS_NUM_THREADS": 1}, "limit_s": LIMIT_S}
        self.execute(command, **settings)
        bare = self.take_hpcc_results()
        self.assertEqual(bare["Success"], "1")
        self.assert_healthy(self.record(command, **settings))
        self.assertEqual(self.take_hpcc_results(), bare)

    def test_lammps_on_shared_memory(self) -> None:
        self.check_lammps("ompi4")

    def test_lammps_on_ucx(self) -> None:
        self.check_lammps("ompi4-ucx")

    def test_hpcc_on_shared_memory(self) -> None:
        self.check_hpcc("ompi4")

    def test_hpcc_on_ucx(self) -> None:
        self.check_hpcc("ompi4-ucx")


if __name__ == "__main__":
    main()
