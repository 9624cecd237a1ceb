"""Launchers that live on after their ranks, and processes that look like ranks but are none."""

from scenarios import EAGER_KILL, HEALTHY, Answer, Scenario, likely, warning
from stacks import STACKS

# Both inherit the variables of Open MPI's launcher.
TWO_AT_ONCE = 'mpirun.mpich -n 2 "$0" & mpirun.mpich -n 2 "$0" && wait $!'
IN_CONTAINERS = 'for n in 0 1; do mkdir $n; TMPDIR=$PWD/$n unshare --pid --fork --mount-proc "$@" & done; wait'
ASKS_FOR_RDMA = ["sh", "-c", '[ "$OMPI_COMM_WORLD_RANK" != 0 ] || UCX_TLS=rc ucx_info -p -u t >/dev/null 2>&1; exec "$0"']

SCENARIOS = [
    Scenario("child_left_behind.c", 2, likely("launcher-stuck", {1}, where=[], mentions=["child", "from rank 1"]), ["mpich"]),
    Scenario("exec_after_finalize.c", 2, Answer(["healthy"], EAGER_KILL), ["ompi4", "mpich"]),
    Scenario("runs_a_solver.c", 2, HEALTHY, ["ompi4"], variant="of_another_mpi",
             launch=lambda stack, program: stack.launch(2, program, STACKS["mpich"].compile("runs_a_solver.c"), "0")),
    Scenario("runs_a_solver.c", 1, warning("rank-exited", {0}, world=1, where=[], blame="unknown"), ["ompi4"], variant="that_fails",
             launch=lambda stack, program: stack.launch(1, program, STACKS["mpich"].compile("runs_a_solver.c"), "1")),
    Scenario("slow_sender.c", 2, HEALTHY, ["ompi4"], variant="after_a_tool_of_ucx",
             launch=lambda stack, program: stack.launch(2, *ASKS_FOR_RDMA, program)),
    Scenario("slow_sender.c", 2, HEALTHY, ["ompi4"], variant="in_launches_that_look_alike",
             launch=lambda stack, program: stack.launch(1, "sh", "-c", TWO_AT_ONCE, STACKS["mpich"].compile("slow_sender.c"))),
    Scenario("slow_sender.c", 2, HEALTHY, ["ompi4"], variant="in_two_containers",
             launch=lambda stack, program: ["sh", "-c", IN_CONTAINERS, "sh", *stack.launch(2, "--mca", "btl", "self,tcp", program)],
             env={"OMPI_MCA_btl_tcp_if_include": "lo"}),
    Scenario("slow_sender.c", 3, HEALTHY, ["mpich"], variant="after_a_smaller_job_on_its_port",
             env={"MPIEXEC_PORT_RANGE": "20000:20100"},
             launch=lambda stack, program: ["sh", "-c", 'mpirun.mpich -n 1 "$0" && mpirun.mpich -n 3 "$0"', program]),
]
