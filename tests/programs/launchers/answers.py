"""A launcher that lives on after its ranks have ended."""

from scenarios import EAGER_KILL, Answer, Scenario, likely

SCENARIOS = [
    Scenario("child_left_behind.c", 2, likely("launcher-stuck", {1}, where=[], mentions=["child", "from rank 1"]), ["mpich"]),
    Scenario("exec_after_finalize.c", 2, Answer(["healthy"], EAGER_KILL), ["ompi4", "mpich"]),
]
