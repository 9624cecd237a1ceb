"""Programs that call UCP or UCT themselves, and waits inside UCX."""

from collections.abc import Mapping

from harness import FULL
from scenarios import HEALTHY, Answer, Scenario, failure, likely, warning, with_odd_rank

POSIX = {"UCX_TLS": "posix,self"}
SYSV = {"UCX_TLS": "sysv,self"}
UCP = ["-lucp", "-lucs"]
UCT = ["-Wl,--no-as-needed", "-lucp", "-luct", "-lucs"]


def events(form: str, answer: Answer, stack: str = "ompi4", env: Mapping[str, str] = POSIX) -> Scenario:
    """With `alone`, the program uses no MPI."""
    is_alone = "alone" in form
    return Scenario("ucp_events.c", 2, answer, [stack], variant=form.replace("-", "_").replace(" ", "_"), arguments=form.split(),
                    flags=[*UCP, "-DWITHOUT_MPI"] if is_alone else UCP, env=env,
                    launch=(lambda _, program: [program, *form.split()]) if is_alone else None)


def lost(marker: str, words: str, **details: str) -> Answer:
    return likely("lost-wakeup", {1}, where=[marker], mentions=[words], **details)


def unmatched(marker: str, words: str, **details: str) -> Answer:
    return likely("unmatched-message", {0, 1}, where=[marker], mentions=[words], **details)


SLOW_PEER = likely("rank-outside", {0}, victims={1}, where=[], culprit_confidence=None, mentions=["asleep in"])
MORE_EVENTS = [
    events("finished early wait alone", lost("receive", "complete as soon as", culprit_confidence="likely"), "ompi5"),
    events("unchecked early select", lost("receive", "complete after the progress"), "ompi5"),
    events("unchecked early callback", lost("older", "complete after the progress", culprit_confidence="likely")),
    events("arrived early", lost("probe", "already arrived"), "mpich"),
    events("stolen early", lost("thief", r"Thread \d+ took the event")),
    events("unarmed early epoll alone", lost("epoll", "not called again")),
    events("undrained early wait", lost("wait", "ucp_worker_progress has not been called"), "ompi5"),
    events("retried early", lost("retry", "ucp_worker_progress has not been called")),
    events("wrong-tag wait", unmatched("receive", "tag 0x108 from rank 0"), "ompi5"),
    events("wrong-tag timed tcp", unmatched("receive", "tag 0x108 from rank 0"), env={"UCX_TLS": "tcp", "UCX_NET_DEVICES": "lo"}),
    events("never-sent spin", unmatched("receive", "no send matches"), "mpich"),
    events("active wrong-id spin", unmatched("active", "id 4.*no handler")),
    events("active late-handler early alone", unmatched("handler", "before its handler was set", culprit_confidence="likely"), "ompi5"),
    events("active slow wait alone", SLOW_PEER),
    events("right timed", HEALTHY, "ompi5"),
]

SCENARIOS = [
    events("finished early", lost("receive", "complete as soon as")),
    events("busy early epoll", lost("arm", "UCS_ERR_BUSY"), "ompi5"),
    events("wrong-tag spin alone", unmatched("receive", "tag 0x108 from rank 0.*bits 0xf,")),
    events("slow", SLOW_PEER, "mpich"),
    *(MORE_EVENTS if FULL else []),

    Scenario("ucp_connect.c", 3, failure("error", "configuration", {2}, culprit_confidence="likely", blame="environment",
                                         mentions=["UCX_TLS=tcp", "UNREACHABLE"]),
             ["ompi4", "ompi5"], variant="with_nothing_in_common", flags=UCP, env={"UCX_TLS": "posix,self"}, launch=with_odd_rank("UCX_TLS=tcp")),
    *(Scenario("ucp_connect.c", 3, failure("error", "segment-gone", {2}, mentions=["destroyed the worker", "attach"]),
               variant=f"owner_gone_{env['UCX_TLS'][:-5]}", arguments=["gone"], flags=UCP, env=env) for env in (POSIX, SYSV)),

    Scenario("ucp_put.c", 3, HEALTHY, variant="within", arguments=[4088], flags=UCP, env=POSIX),
    Scenario("ucp_put.c", 3, warning("out-of-bounds", {0}, mentions=["4 bytes past"]), variant="past_the_end", arguments=[4092], flags=UCP, env=POSIX),
    Scenario("ucp_put.c", 3, failure("crash", "unregistered-address", {0}, victims={2}), variant="wild", arguments=[1 << 36], flags=UCP, env=POSIX),
    Scenario("ucp_put.c", 3, warning("stale-mkey", {2}, where=["withdrawal"]), variant="withdrawn", arguments=[0, "withdrawn"], flags=UCP, env=POSIX),
    Scenario("ucp_destroyed_key.c", 2, failure("crash healthy", "stale-mkey", {1}, culprit_confidence=None,
                                               mentions=["destroyed"]), flags=UCP, env=POSIX),
    Scenario("ucp_destroyed_key.c", 2, failure("crash", "stale-mkey", {1}, culprit_confidence=None,
                                               mentions=["released the remote key"]),
             variant="by_pointer", arguments=["x"], flags=UCP, env=SYSV),
    Scenario("finalize_close_unanswered.c", 2,
             likely("flush-stalled", {0}, blame="library", victims={1},
                    mentions=[r"endpoint 1 -> 0 \(tcp.*close", "asleep in read on socket"]),
             ["mpich"], env={"UCX_TLS": "tcp,self"}),
    Scenario("ucp_flush_unanswered.c", 3,
             likely("flush-stalled", {2}, victims={0, 1}, mentions=[r"endpoint 0 -> 2 \(sysv", "last progressed"]), flags=UCP, env=SYSV),
    Scenario("ucp_idle_client.c", 2, likely("rank-outside", {0, 1}, where=["spin"], culprit_confidence="likely",
                                            mentions=["rank 1 has never progressed its own"]),
             ["ompi4"], flags=UCP, env={"UCX_TLS": "tcp"}),

    Scenario("uct_client.c", 2, HEALTHY, variant="that_agrees", flags=UCT),
    Scenario("uct_client.c", 3, failure("crash", "abi-mismatch", {2}, blame="environment",
                                        mentions=["56 bytes", "gives it 52", r"libuct\.so", r"UCX 1\.\d+"]),
             variant="larger", arguments=[4], flags=UCT),
    Scenario("uct_client.c", 2, failure("crash", "abi-mismatch", {1}, blame="environment", mentions=["48 bytes", "gives it 52"]),
             variant="smaller_optimized", arguments=[-4], flags=[*UCT, "-O2"]),
]
