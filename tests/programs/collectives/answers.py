"""Ranks that disagree about a collective."""

from scenarios import Scenario, both, failure, likely, proven
from stacks import OPEN_MPI_STACKS

MISMATCH = "collective-mismatch"

SCENARIOS = [
    Scenario("mismatch_same_line.c", 4, proven(MISMATCH, {3}, culprit_confidence=None, victims={0, 1, 2},
                                               mentions=["MPI_COMM_WORLD", "shared"])),
    # Here and in mismatch_size.c, the error may end the job before a majority has entered the call.
    Scenario("mismatch_team_count.c", 4, failure("error", MISMATCH, {1}, culprit_confidence=None, mentions=["MPI_Bcast"])),
    Scenario("mismatch_fortran_leader.f90", 4,
             proven(MISMATCH, {3}, victims={0, 1, 2}, mentions=["MPI_Bcast", "MPI_Barrier"]),
             ["ompi4", "ompi4-ucx", "mpich"]),
    Scenario("mismatch_operation.c", 3,
             proven(MISMATCH, {1}, victims={0, 2}, mentions=["MPI_Barrier", "MPI_Allreduce"]), arguments=[1]),
    Scenario("mismatch_operation.c", 12, proven(MISMATCH, {7}, victims=set(range(12))), OPEN_MPI_STACKS,
             variant="with_many_victims", arguments=[7]),
    Scenario("mismatch_tie.c", 5,
             proven(MISMATCH, {1, 2, 3, 4}, culprit_confidence="likely", victims={0}, **both("cause", "stuck"),
                    mentions=["MPI_Allgather", "MPI_Barrier"])),
    Scenario("mismatch_root.c", 4, failure("hang", MISMATCH, {1}, mentions=["MPI_Bcast", "root", "reversed"])),
    Scenario("mismatch_size.c", 4,
             failure("error", MISMATCH, {3}, culprit_confidence=None, mentions=["MPI_Allreduce", "800", "400"])),
    Scenario("mismatch_size_tie.c", 2, failure("error", MISMATCH, {1}, culprit_confidence="likely",
                                               mentions=["MPI_Bcast", "120", "100"])),
    *(  # MPICH gets away with the wrong table.
        Scenario("mismatch_counts.c", 4, failure("hang error", MISMATCH, culprits, where=[line], mentions=[words],
                                                 culprit_confidence="proven" if mode in ("table", "row") else "likely"),
                 OPEN_MPI_STACKS if mode == "table" else (), variant=mode, arguments=[mode])
        for mode, culprits, line, words in (
            ("gather", {0}, "gather", "rank 2 sends 8 bytes less than rank 0"),
            ("scatter", {1}, "scatter", "rank 1 sends 8 bytes less than rank 3"),
            ("table", {1}, "table", "rank 0 sends 4 bytes more than rank 1"),
            ("block", {1, 3}, "all", "rank 1 sends 8 bytes less than rank 3"),
            ("row", {1}, "all", "rank 1 disagrees with several"),
        )
    ),
    Scenario("mismatch_column_for_row.c", 4, proven(MISMATCH, {3}, culprit_confidence="likely", victims={0, 1, 2},
                                                    mentions=["earlier calls at that line"]), flags=["-O2"]),
    Scenario("mismatch_communicator.c", 3, proven(MISMATCH, {0}, culprit_confidence=None, victims={1, 2},
                                                  mentions=["ocean", "sea ice"])),
    Scenario("mismatch_skipped_earlier.c", 3,
             proven(MISMATCH, {2}, victims={0, 1}, mentions=["MPI_Gather", "MPI_Barrier", "control"])),
    Scenario("mismatch_converged_alone.c", 4,
             proven(MISMATCH, {2}, victims={0, 1, 3}, mentions=["MPI_Finalize", "MPI_Allreduce"])),
    Scenario("mismatch_only_one_calls.c", 4,
             proven(MISMATCH, {0}, victims={1, 2, 3}, mentions=["MPI_Reduce", "MPI_Finalize"])),
    Scenario("mismatch_nonblocking.c", 3,
             proven(MISMATCH, {1}, victims={0, 2}, mentions=["MPI_Ibarrier", "MPI_Iallreduce"]),
             OPEN_MPI_STACKS),
    Scenario("mismatch_blocking_with_nonblocking.c", 4,
             proven(MISMATCH, {3}, victims={0, 1, 2}, mentions=["MPI_Barrier", "MPI_Ibarrier"])),
    Scenario("mismatch_neighbourhood.c", 5,
             proven(MISMATCH, {3}, victims={0, 1, 2, 4}, mentions=["MPI_Neighbor_allgather", r"\bring\b"])),
    Scenario("mismatch_topology_creation.c", 5,
             proven(MISMATCH, {4}, victims={0, 1, 2, 3}, mentions=["MPI_Cart_create"])),
    Scenario("mismatch_group_creation.c", 4,
             failure("hang", MISMATCH, {2}, culprit_confidence=None, victims={1, 3}, also_at=["stuck"],
                     mentions=["MPI_Comm_create_group"])),
    Scenario("mismatch_intercommunicator.c", 4,
             proven(MISMATCH, {3}, victims={0, 1, 2}, mentions=["MPI_Allreduce", "coupler"])),
    Scenario("mismatch_fence.c", 4, proven(MISMATCH, {2}, culprit_confidence=None, victims={0, 1, 3},
                                           mentions=["MPI_Win_fence"])),
    Scenario("mismatch_file_write.c", 3,
             failure("hang", MISMATCH, {1}, culprit_confidence=None, victims={0, 2}, mentions=["MPI_File_write_ordered"])),
    Scenario("mismatch_large_count.c", 3,
             proven(MISMATCH, {2}, mentions=["MPI_Allreduce", "MPI_Barrier"]), ["mpich"]),
    Scenario("mismatch_spreads_through_grid.c", 6,
             proven(MISMATCH, {4}, victims={0, 1, 2, 3, 5}, mentions=["MPI_Barrier", "MPI_Allreduce"])),
    Scenario("stall_in_reduction.c", 2, likely("stall", set(), culprit_confidence="likely", also={0, 1},
                                               also_at=["stuck"], mentions=["MPI_Allreduce", "never_done"])),
]
