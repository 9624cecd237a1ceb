"""Failures that strike inside the library, and whose fault each is."""

from scenarios import EAGER_KILL, Answer, Scenario, both, failure, likely, proven

NO_LIBRARY = ["calls are in order"]

# In a network namespace of its own, where no route leads to the ports that the ranks listen at.
WITHOUT_ROUTE = ["unshare", "--net", "sh", "-ec",
                 "ip link set lo up; ip rule add pref 9 table local; ip rule del pref 0; "
                 'ip rule add pref 5 ipproto tcp dport 7100-7120 unreachable; exec "$@"', "sh"]
OVER_TCP = {"OMPI_MCA_btl": "tcp,self", "OMPI_MCA_btl_tcp_if_include": "lo", "OMPI_MCA_btl_tcp_port_min_v4": "7100"}


def under(*wrapper):
    return lambda stack, program: stack.launch(2, *wrapper, program)


SCENARIOS = [
    Scenario("inside_swap_crashes.c", 2,
             failure("crash", "signal", {0}, confidence="likely", culprit_confidence="likely", blame="library",
                     also_at=["served"], mentions=["btl/vader of Open MPI v4", "serving MPI_Compare_and_swap"]),
             ["ompi4"]),
    Scenario("inside_bad_buffer.c", 2,
             failure("crash", "signal", {1}, culprit_confidence="likely", blame="unknown", never_mentions=NO_LIBRARY),
             variant="wild", arguments=["wild"]),
    Scenario("inside_bad_buffer.c", 2, failure("crash", "signal", {1}, where=["reduce"], mentions=["MPI_IN_PLACE"]),
             ["mpich"], variant="in_place", arguments=["in-place"]),
    Scenario("inside_request_leak.c", 2,
             failure("error", "resource-limit", {1}, culprit_confidence="likely", mentions=[r"\d{6} requests"]), ["mpich"]),
    Scenario("inside_threads_part_later.c", 2,
             Answer(["hang"], EAGER_KILL, ["collective-mismatch"], {0}, mentions=["Two threads of rank 0", "wait for each other"], culprit_confidence="likely"),
             ["ompi4"], flags=["-pthread"]),
    Scenario("inside_threads_share_communicator.c", 2,
             Answer(["hang"], EAGER_KILL, ["collective-mismatch"], {0}, mentions=["Two threads of rank 0"]),
             ["ompi4"], flags=["-pthread"]),
    Scenario("inside_child_crashes.c", 2,
             failure("error", "signal", {1}, culprit_confidence="likely", mentions=["child process", "SIGSEGV", "leaves 8192 bytes"]),
             ["ompi4", "mpich"]),
    Scenario("inside_cancelled_send.c", 2, likely("stall", set(), blame="library", culprit_confidence=None, mentions=["cancelled"]),
             ["ompi4"]),
    Scenario("inside_handler_displaced.c", 1,
             failure("crash", "signal", {0}, confidence="likely", blame="library", mentions=["own handler.*libucs.* has replaced"]),
             ["ompi4"], env={"OMPI_MCA_opal_signal": ""}),
    Scenario("inside_probe_took_it.c", 3,
             proven("unmatched-message", {1, 2}, culprit_confidence="likely", **both("cause", "stuck"), mentions=["wildcard"])),
    Scenario("inside_relay.c", 2,
             failure("error", "configuration", set(), also={0, 1}, blame="environment", where=[],
                     mentions=["Permission denied", "different user namespaces"]),
             ["ompi4-ucx"], variant="in_user_namespaces", env={"UCX_TLS": "posix,cma,self"},
             launch=under("unshare", "--user", "--map-root-user")),
    Scenario("inside_relay.c", 2,
             failure("error", "configuration", set(), also={0, 1}, blame="environment", where=[],
                     mentions=["no transport", "different IPC namespaces"]),
             ["ompi4-ucx"], variant="in_ipc_namespaces", env={"UCX_TLS": "sysv,self"}, launch=under("unshare", "--ipc")),
    Scenario("inside_relay.c", 2,
             failure("hang error", "unreachable", {0}, blame="environment", where=["send"],
                     mentions=["to rank 1 at 127.0.0.1:71", "finds no route"]),
             ["ompi4"], variant="without_route", env=OVER_TCP,
             launch=lambda stack, program: [*WITHOUT_ROUTE, *stack.launch(2, program)]),
]
