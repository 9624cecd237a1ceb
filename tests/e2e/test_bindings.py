"""Calls are recorded from every language binding, and from threads."""

from collections import Counter

from harness import Job, JobTest, main, on_stacks
from pythons import SYSTEM_PYTHON
from stacks import Stack, source_of


def calls_of(job: Job, rank: int) -> list[str]:
    return [event["call"] for event in job.timeline("--rank", rank) if event["event"] == "call.begin"]


class Bindings(JobTest):
    def assert_deadlock(self, job: Job) -> None:
        self.assertEqual(job.status, 124, job)
        finding = self.assert_diagnosed(job, "hang", "deadlock", [0, 1])
        self.assertEqual(finding["confidence"], "proven", job)

    def check_fortran(self, stack: Stack, source: str) -> None:
        job = self.record(stack.launch(2, stack.compile(source)), "--on-hang", "kill")
        self.assert_deadlock(job)
        self.assert_points_at(job.first_error(), source, "recv")
        self.assertEqual(calls_of(job, 1), ["MPI_Init", "MPI_Allreduce", "MPI_Recv"])

    @on_stacks()
    def test_c_calls_are_recorded_once_each(self, stack: Stack) -> None:
        job = self.record(stack.launch(2, stack.compile("hello.c")))
        self.assert_healthy(job)
        for rank in (0, 1):
            self.assertEqual(calls_of(job, rank), ["MPI_Init", "MPI_Allreduce", "MPI_Finalize"])

    @on_stacks()
    def test_fortran_mpif_h(self, stack: Stack) -> None:
        self.check_fortran(stack, "deadlock_mpif.f90")

    @on_stacks()
    def test_fortran_use_mpi_f08(self, stack: Stack) -> None:
        self.check_fortran(stack, "deadlock_f08.f90")

    @on_stacks()
    def test_fortran_use_mpi(self, stack: Stack) -> None:
        self.check_fortran(stack, "deadlock_mpi.f90")

    @on_stacks("ompi4", "ompi4-ucx")
    def test_mpi4py_runs_and_is_recorded(self, stack: Stack) -> None:
        job = self.record(stack.launch(2, SYSTEM_PYTHON, source_of("hello.py")))
        self.assert_healthy(job)
        self.assertEqual(job.stdout, "tape tape\n")
        self.assertIn("MPI_Send", calls_of(job, 0))
        self.assertIn("MPI_Recv", calls_of(job, 1))

    @on_stacks("ompi4", "ompi4-ucx")
    def test_mpi4py_deadlock(self, stack: Stack) -> None:
        self.assert_deadlock(self.record(stack.launch(2, SYSTEM_PYTHON, source_of("deadlock.py")), "--on-hang", "kill"))

    @on_stacks(repeats=3)
    def test_every_call_of_every_thread_is_recorded(self, stack: Stack) -> None:
        job = self.record(stack.launch(2, stack.compile("threads.c"), "exchange"))
        self.assert_healthy(job)
        for rank in (0, 1):
            self.assertEqual(Counter(calls_of(job, rank))["MPI_Sendrecv"], 3 * 20)

    @on_stacks()
    def test_deadlock_of_all_threads(self, stack: Stack) -> None:
        job = self.record(stack.launch(2, stack.compile("threads.c"), "deadlock"), "--on-hang", "kill")
        self.assert_deadlock(job)
        self.assert_points_at(job.first_error(), "threads.c", "recv")

    @on_stacks()
    def test_no_proof_while_a_thread_may_still_send(self, stack: Stack) -> None:
        open_gate = self.make_gate()
        job = self.start_recorded(stack.launch(2, stack.compile("threads.c"), "late"), "--hang-after", "2s")
        job.await_stdout("at the gate")
        job.await_stderr("HANG")
        open_gate()
        found = job.finish().report()
        self.assertEqual((job.status, found["outcome"]), (0, "healthy"), job)
        self.assertEqual({finding["confidence"] for finding in found["findings"]}, {"likely"}, job)


if __name__ == "__main__":
    main()
