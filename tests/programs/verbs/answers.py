"""Failures between two queue pairs. e2e/test_verbs.py runs them, in one boot of a machine with soft-RoCE."""

from collections.abc import Iterator, Set

from guest import SOFT_ROCE
from scenarios import EAGER_KILL, HEALTHY, PLAIN_KILL, Answer, Scenario

ORIGIN, TARGET = 0, 1


def run_as(form: str, answer: Answer) -> Scenario:
    return Scenario("verbs_faults.c", 1, answer, [SOFT_ROCE.name], variant=form.replace("-", "_").replace(" ", "_"),
                    arguments=form.split(), flags=["-libverbs"])


def fault(name: str, kind: str, culprits: Set[int], marker: str, words: str, *more_forms: str) -> Iterator[Scenario]:
    """With `split` the two sides are ranks 0 and 1. Otherwise they are threads of rank 0."""
    outcome, options = ("hang", EAGER_KILL) if name == "rnr-hang" else ("error", PLAIN_KILL)
    for form in ("split", *more_forms):
        place = "build" if marker == "post" and "extended" in form else marker
        yield run_as(f"{name} {form}".strip(), Answer([outcome], options, [kind], culprits if "split" in form else {0}, where=[place],
                                                      mentions=[words], may_exit_with_zero=True))


SCENARIOS = [
    run_as("ok split", HEALTHY),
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
