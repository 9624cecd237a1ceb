"""Which processes of a job with no MPI are its ranks. The findings are in programs/no_mpi."""

import json

from harness import RANKTAPE, JobTest, main
from stacks import STACKS, compile_plain

HYDRA = STACKS["mpich"]
# Each stands in for a launcher: it starts two ranks, with the variables that follow.
LAUNCH = 'for rank in 0 1; do env "$0=$rank" "$@" & done; wait'
TORCHRUN = ("RANK", "WORLD_SIZE=2", "TORCHELASTIC_RUN_ID=none")


class Ranks(JobTest):
    def ranks_of(self, *command: str) -> list[tuple[int, int]]:
        job = self.record(command)
        self.assert_healthy(job)
        return [(rank["world"], rank["rank"]) for rank in job.report()["ranks"]]

    def test_by_the_variables_of_each_launcher(self) -> None:
        for variables in (TORCHRUN, ("FLUX_TASK_RANK", "FLUX_JOB_SIZE=2"), ("PALS_RANKID", "PALS_APID=7")):
            with self.subTest(variables[0]):
                self.assertEqual(self.ranks_of("sh", "-c", LAUNCH, *variables, "true"), [(0, 0), (0, 1)])

    def test_a_launcher_that_was_started_as_a_rank_is_none(self) -> None:
        agent = ("import os, subprocess\nfor attempt in '01':\n for rank in '01':\n  subprocess.run(['sleep', '0.3'], env={**os.environ, "
                 "'RANK': rank, 'WORLD_SIZE': '2', 'TORCHELASTIC_RUN_ID': 'none', 'TORCHELASTIC_RESTART_COUNT': attempt})")
        self.assertEqual(self.ranks_of("env", "SLURM_PROCID=0", "SLURM_STEP_NUM_TASKS=1", "/usr/bin/python3", "-c", agent),
                         [(0, 0), (0, 1), (1, 0), (1, 1)])

    def test_a_failing_status_counts_only_if_the_command_fails(self) -> None:
        launch = " ".join(map(str, HYDRA.launch(1, "false")))
        self.assert_healthy(self.record(["sh", "-c", f"{launch} || true"]))
        self.assert_diagnosed(self.record(["sh", "-c", launch]), "error", "rank-exited", [0])

    def test_attach_looks_past_wrappers(self) -> None:
        launch = " ".join(map(str, HYDRA.launch(3, "sh", "-c", """'"$0" sleep; exit'""", compile_plain("lone_rank.c"))))
        job = self.start(["sh", "-c", f"""{launch} >ready & until [ "$(wc -l <ready)" = 3 ]; do sleep 0.05; done
                                          {RANKTAPE} attach --json $! >found; kill $!"""]).finish()
        found = json.loads((self.work / "found").read_text())
        self.assertEqual(found["odd"], [1], job)
        self.assert_has_place(found["ranks"][1]["stack"], "lone_rank.c", "cause")


if __name__ == "__main__":
    main()
