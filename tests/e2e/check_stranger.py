"""check_stranger.py RANKTAPE: visits a rank of `check` without a ticket, and prints what came of it. Run it under lab/with-hosts."""

import json
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path


def start_rank(rank: int) -> subprocess.Popen:
    words = f"PMIX_NAMESPACE=visited PMIX_RANK={rank} PMIX_SIZE=2 exec {sys.argv[1]} check --json --dir {Path.cwd()}"
    return subprocess.Popen(["on-host", f"node{rank}", words], stdout=subprocess.PIPE)


def wait_for_file(name: str) -> None:
    while not list(Path().glob(f"ranktape-check-*/{name}")):
        time.sleep(0.01)


def listening_ports() -> list[int]:
    table = subprocess.run(["on-host", "node0", "cat /proc/net/tcp"], capture_output=True, text=True, check=True).stdout
    return [int(line.split()[1][-4:], 16) for line in table.splitlines() if line.split()[3] == "0A"]


def main() -> None:
    # Rank 0 listens for as long as rank 1 is held.
    second = start_rank(1)
    wait_for_file("1.hello")
    second.send_signal(signal.SIGSTOP)
    first = start_rank(0)
    wait_for_file("0.tcp")
    [port] = listening_ports()
    silent, wrong = (socket.create_connection(("node0", port)) for _ in range(2))
    wrong.sendall(bytes(16))
    told = wrong.recv(64)
    second.send_signal(signal.SIGCONT)
    outcome = json.loads(first.communicate()[0])["outcome"]
    print(json.dumps({"told": list(told + silent.recv(64)), "outcome": outcome, "ports": listening_ports()}))


if __name__ == "__main__":
    main()
