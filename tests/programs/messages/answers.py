"""Deadlocks, and receives that no send matches."""

from harness import Job, Json
from scenarios import OVER_LOOPBACK, SPAWNING_STACKS, Scenario, ScenarioTest, both, failure, likely, pending_of, proven, two_programs

UNMATCHED = "unmatched-message"


def check_worlds(test: ScenarioTest, job: Job, report: Json) -> None:
    found = sorted((rank["world"], rank["rank"]) for rank in report["ranks"])
    test.assertEqual(found, [(0, 0), (0, 1), (1, 0), (1, 1), (1, 2)], job)


def check_pending(test: ScenarioTest, job: Job, report: Json) -> None:
    wanted = {
        1: [("MPI_Irecv", 3, 23, "MPI_COMM_WORLD", 24), ("MPI_Recv", 2, 21, "mesh", 800)],
        2: [("MPI_Isend", 1, 22, "mesh", 1 << 20)],
    }
    test.assertEqual(pending_of(report), wanted, job)
    test.assertRegex(job.text_report(), r"tag\W+23")


def each_poll_found_its_message(test: ScenarioTest, job: Job, report: Json) -> None:
    events = job.timeline("--rank", 1, "--layer", "mpi")
    matches = [(event["peer"], event["tag"]) for event in events if event["event"] == "transfer.match"]
    test.assertEqual(matches, [(0, 0), (0, 2), (0, 4), (0, 6)], job)
    probes = [event["tag"] for event in events if event["event"] == "call.end" and event["call"] == "MPI_Iprobe"]
    test.assertEqual(probes, [1, 3, 5], job)
    test.assertEqual([operation[2] for operation in pending_of(report)[1]], [77], job)


SCENARIOS = [
    Scenario("deadlock_past_eager.c", 2, proven("deadlock", {0, 1}, mentions=["MPI_Send"])),
    Scenario("deadlock_receive_cycle.c", 5, proven("deadlock", {1, 3, 4}, victims={0, 2}, mentions=["MPI_Recv"])),
    Scenario("deadlock_send_modes.c", 4,
             proven("deadlock", {0, 1, 2, 3}, **both("cause", "stuck"),
                    mentions=["MPI_Ssend", "MPI_Issend", "MPI_Isend"])),
    Scenario("deadlock_buffer_detach.c", 3,
             failure("hang", "deadlock", {1, 2}, culprit_confidence=None, mentions=["MPI_Buffer_detach"])),
    Scenario("deadlock_probes.c", 3, proven("deadlock", {1, 2}, victims={0}, **both("cause", "stuck"), mentions=["MPI_Probe", "MPI_Mprobe"])),
    Scenario("deadlock_send_across_barrier.c", 4,
             proven("deadlock", {1, 3}, victims={0, 2}, **both("cause", "stuck"), mentions=["MPI_Ssend", "MPI_Barrier"])),
    Scenario("deadlock_any_of.c", 4,
             proven("deadlock", {1, 2, 3}, culprit_confidence=None, victims={0}, **both("cause", "stuck"),
                    mentions=["MPI_Waitany"])),
    Scenario("deadlock_intercommunicator.c", 4, proven("deadlock", {2, 3}, victims={0, 1}, mentions=["coupler"])),
    Scenario("deadlock_large_count.c", 3, proven("deadlock", {0, 2}, victims={1}, mentions=["MPI_Send"]), ["mpich"]),
    Scenario("deadlock_collective_order.c", 3, proven("deadlock", {0, 1, 2}, mentions=["MPI_Barrier"])),
    Scenario("deadlock_mutex_held_in_receive.c", 3,
             proven("deadlock", {1, 2}, victims={0}, **both("cause", "stuck"), mentions=["mutex", "MPI_Recv"])),
    Scenario("deadlock_two_mutexes.c", 3, proven("deadlock", {1}, victims={0, 2}, mentions=["mutex"])),
    Scenario("deadlock_join_before_send.c", 2,
             proven("deadlock", {0, 1}, **both("cause", "stuck"), mentions=["MPI_Recv", "to end"])),
    Scenario("deadlock_while_others_talk.c", 4, proven("deadlock", {1, 3}, spared={0, 2})),
    Scenario("deadlock_two_programs.c", 4, proven("deadlock", {1, 3}, victims={0, 2}), launch=two_programs),
    Scenario("deadlock_in_spawned_world.c", 2, proven("deadlock", {1, 2}, world=1), SPAWNING_STACKS,
             env=OVER_LOOPBACK, check=check_worlds),

    Scenario("unmatched_empty_halo.c", 4,
             proven(UNMATCHED, {2, 3}, victims={0, 1}, where=["stuck"], mentions=[r"tag\W+20"])),
    Scenario("unmatched_after_many_polls.c", 2,
             likely(UNMATCHED, {0, 1}, mentions=[r"tag\W+77"], never_mentions=["near miss"]), check=each_poll_found_its_message),
    Scenario("unmatched_stop_order.c", 3,
             likely(UNMATCHED, {0, 2}, culprit_confidence=None, victims={1}, where=["probe", "test"],
                    mentions=["MPI_Iprobe|MPI_Test"])),
    Scenario("unmatched_tag_in_ring.c", 5, proven(UNMATCHED, {2, 3}, culprit_confidence=None, victims={0, 1, 4},
                                                  **both("cause", "stuck"), mentions=["tag 6"])),
    Scenario("unmatched_tag.c", 4,
             proven(UNMATCHED, {1, 3}, victims={0, 2}, **both("cause", "stuck"), mentions=[r"tag\W+17", r"tag\W+71"])),
    Scenario("unmatched_communicator.c", 3,
             proven(UNMATCHED, {0, 2}, victims={1}, **both("cause", "stuck"), mentions=["MPI_Probe", "halo", "output"])),
    Scenario("unmatched_wildcard_took_it.c", 3,
             proven(UNMATCHED, {1, 2}, culprit_confidence="likely", victims={0}, **both("cause", "stuck"),
                    mentions=["wildcard|MPI_ANY_SOURCE"])),
    Scenario("unmatched_matched_probe_took_it.c", 3,
             proven(UNMATCHED, {1, 2}, victims={0}, where=["stuck"], mentions=[r"tag\W+26"])),
    Scenario("unmatched_wrong_destination.c", 5,
             proven(UNMATCHED, {2, 3}, victims={0, 1, 4}, where=["stuck"], mentions=["MPI_Sendrecv", r"rank 0\b"])),
    Scenario("unmatched_never_started.c", 3,
             proven(UNMATCHED, {1}, victims={0, 2}, where=["stuck"], mentions=[r"tag\W+51", "without having started"])),
    Scenario("unmatched_after_cancel.c", 3,
             proven(UNMATCHED, {0, 2}, victims={1}, **both("cause", "stuck"), mentions=[r"tag\W+61", r"tag\W+62"])),
    Scenario("unmatched_any_source.c", 4,
             proven(UNMATCHED, {3}, culprit_confidence="likely", victims={0, 1, 2}, where=["stuck"],
                    mentions=["any (rank|source)|ANY_SOURCE"])),
    Scenario("unmatched_any_source_ran_ahead.c", 4, proven(UNMATCHED, {0, 2}, culprit_confidence="likely", victims={1, 3},
                                                           where=["stuck"])),
    Scenario("unmatched_any_source_sent_astray.c", 4,
             proven(UNMATCHED, {0, 2}, culprit_confidence="likely", victims={1, 3}, where=["stuck"],
                    mentions=["to another rank"])),
    Scenario("unmatched_any_source_probe.c", 4,
             proven(UNMATCHED, {0, 2}, culprit_confidence="likely", victims={1, 3}, where=["stuck"], mentions=["tag 81"])),
    Scenario("unmatched_one_of_many.c", 5,
             proven(UNMATCHED, {0, 3}, victims={1, 2, 4}, where=["stuck"], mentions=[r"tag\W+93"])),
    Scenario("unmatched_polling.c", 3,
             likely(UNMATCHED, {1, 2}, victims={0}, where=["stuck"], also_at=["posted"], mentions=["MPI_Testsome"])),
    Scenario("unmatched_end_of_pipeline.c", 5,
             proven(UNMATCHED, {3, 4}, victims={0, 1, 2}, **both("cause", "stuck"), mentions=[r"tag\W+11"])),
    Scenario("unmatched_with_pending.c", 4,
             proven(UNMATCHED, {1, 2}, victims={0, 3}, **both("cause", "stuck"), mentions=[r"tag\W+22", "mesh"]),
             check=check_pending),
    Scenario("deadlock_beside_heartbeat.c", 2, likely("deadlock", {0, 1}, culprit_confidence=None)),
]
