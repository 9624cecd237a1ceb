"""Failures between two queue pairs, and lost wakeups. e2e/test_verbs.py runs them, in one boot of a machine with soft-RoCE."""

from collections import Counter
from collections.abc import Iterator, Set

from guest import SOFT_ROCE
from harness import FULL, Job, Json
from scenarios import EAGER_KILL, HEALTHY, PLAIN_KILL, SUSPECTED_BUT_HEALTHY, Answer, Scenario, ScenarioTest, likely, warning

ORIGIN, TARGET = 0, 1


def run_as(form: str, answer: Answer, source: str = "verbs_faults.c") -> Scenario:
    return Scenario(source, 1, answer, [SOFT_ROCE.name], variant=form.replace("-", "_").replace(" ", "_"),
                    arguments=form.split(), flags=["-libverbs", "-lrdmacm"] if source == "verbs_events.c" else ["-libverbs"])


def fault(name: str, kind: str, culprits: Set[int], marker: str, words: str, *more_forms: str) -> Iterator[Scenario]:
    """With `split` the two sides are ranks 0 and 1. Otherwise they are threads of rank 0."""
    outcome, options = ("hang", EAGER_KILL) if name == "rnr-hang" else ("error", PLAIN_KILL)
    for form in ("split", *more_forms):
        place = "build" if marker == "post" and "extended" in form else marker
        yield run_as(f"{name} {form}".strip(), Answer([outcome], options, [kind], culprits if "split" in form else {0}, where=[place],
                                                      mentions=[words], may_exit_with_zero=True))


def lost(form: str, marker: str, words: str, **details: str) -> Scenario:
    return run_as(form, likely("lost-wakeup", {0}, where=[marker], mentions=[words], **details), "verbs_events.c")


def counts_each_threads_posts(case: ScenarioTest, job: Job, report: Json) -> None:
    writes = Counter((event["tid"], event["bytes"]) for event in job.timeline("--rank", ORIGIN, "--event", "transfer.put") if event["bytes"] <= 16)
    case.assertEqual((len({thread for thread, _ in writes}), list(writes.values())), (2, [100, 100]), writes)
    case.assertEqual(len(job.timeline("--rank", ORIGIN, "--event", "transfer.complete")), 202)


MORE_WAKEUPS = [
    lost("unarmed", "event", "holds 1 completion.*never armed"),
    lost("once poll", "poll", "not armed again"),
    lost("unemptied", "take", "did not empty it"),
    lost("solicited", "arm", "IBV_SEND_SOLICITED", culprit_confidence="likely"),
    lost("stolen", "event", r"Thread \d+ took the event"),
    lost("async", "async", "ibv_destroy_qp.*ibv_ack_async_event has acknowledged none"),
    lost("connection", "connection", "rdma_destroy_id.*rdma_ack_cm_event"),
    run_as("slow poll", SUSPECTED_BUT_HEALTHY, "verbs_events.c"),
]

SCENARIOS = [
    lost("late poll", "arm", "holds 2 completions.*not polled after it was armed"),
    lost("unacknowledged", "event", "ibv_destroy_cq.*ibv_ack_cq_events has acknowledged none"),
    *(MORE_WAKEUPS if FULL else []),
    run_as("ok split", HEALTHY),
    Scenario("verbs_faults.c", 1, HEALTHY, [SOFT_ROCE.name], variant="shared", arguments=["ok", "split", "shared"], flags=["-libverbs"],
             check=counts_each_threads_posts),
    run_as("", Answer(["error"], PLAIN_KILL, ["completion-error"], {0}, where=["receive"], mentions=["receive of 1024 bytes.*leaves 984 bytes"],
                      confidence=None, culprit_confidence=None), "short_datagram.c"),
    run_as("memlock-then-ok", warning("resource-limit", {0}, where=["lock"], blame="environment")),
    run_as("no-provider", Answer(["error"], PLAIN_KILL, ["configuration"], {0}, where=[], blame="environment",
                                 culprit_confidence="likely", mentions=["lacks its provider", "rxe0"])),
    *fault("stale-rkey", "stale-mkey", {TARGET}, "deregister", "had deregistered", "", "split extended"),
    *fault("overrun", "out-of-bounds", {ORIGIN}, "post", "1 byte past the end", "", "extended lookup"),
    *fault("unsignalled", "out-of-bounds", {ORIGIN}, "post", "3 bytes past the end"),
    *fault("no-right", "completion-error", {TARGET}, "register", "without the access right REMOTE_WRITE"),
    *fault("rnr", "completion-error", {TARGET}, "post", "no receive posted", ""),
    *fault("peer-gone", "completion-error", {TARGET}, "destroy", "peer is gone", ""),
    *fault("rnr-hang", "unmatched-message", {ORIGIN, TARGET}, "post", "finds no receive", ""),
    run_as("memlock", Answer(["error"], PLAIN_KILL, ["resource-limit"], {0}, where=["lock"], mentions=["64 KiB"],
                             blame="environment", may_exit_with_zero=True)),
]
