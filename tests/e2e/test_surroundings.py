"""Correct programs on hosts whose network or file systems are set up wrongly."""

import os

from cluster import ClusterTest, Launcher, line
from harness import main
from stacks import STACKS

OMPI4 = Launcher(STACKS["ompi4"])


def on_host(host: str, script: str) -> str:
    return line("on-host", host, script)


class Surroundings(ClusterTest):
    def diagnose(self, before: str, kind: str, *arguments: object, interface: str = "eth0") -> str:
        options = ["-x", "OMPI_MCA_btl=tcp,self", "--mca", "btl_tcp_if_include", interface]
        launch = ["env", "OMPI_MCA_btl=tcp,self", *OMPI4.launch("inside_relay.c", *arguments, hosts=2, options=options)]
        job = self.record_on(OMPI4, launch, "--on-hang", "kill", "--hang-after", "3s", before=before, hosts=2)
        finding = job.report()["findings"][0]
        self.assertEqual((finding["kind"], finding["blame"]), (kind, "environment"), job)
        return " ".join([finding["summary"], *finding["evidence"]])

    def test_a_network_that_passes_no_packet(self) -> None:
        # Each host knows the other's hardware address, so the connect is neither answered nor refused.
        before = "\n".join(on_host(f"node{i}", f"ip link add side0 type veth peer name side1; ip link set side1 up; "
                                               f"ip addr add 10.88.0.{i + 1}/24 dev side0; ip link set side0 up; "
                                               f"ip neigh add 10.88.0.{2 - i} lladdr 02:00:00:00:00:01 dev side0")
                           for i in (0, 1))
        self.assertRegex(self.diagnose(before, "unreachable", interface="side0"),
                         r"to rank 1 at 10\.88\.0\.2:\d+ \(side0 of node1\) gets no answer")

    def test_hosts_that_disagree_on_the_mtu(self) -> None:
        before = f"ip link set to1 mtu 1200\n{on_host('node0', 'ip link set eth0 gso_max_segs 1')}"
        self.assertRegex(self.diagnose(before, "unreachable"), "does not drain")

    def test_a_file_on_each_hosts_own_disk(self) -> None:
        local = self.work / "local"
        local.mkdir()
        before = "\n".join([self.hiding(local, "node0", "node1"), *(on_host(f"node{i}", line("touch", local / "mesh")) for i in (0, 1))])
        self.assertRegex(self.diagnose(before, "configuration", local / "mesh"), r"On rank 1 \(on node1\).*not shared")

    def stuck_start(self, launcher: Launcher, before: str, *options: str) -> dict:
        launch = launcher.launch("inside_relay.c", hosts=2, options=options)
        job = self.record_on(launcher, launch, "--on-hang", "kill", "--hang-after", "3s", before=before, hosts=2)
        finding = job.report()["findings"][0]
        self.assertEqual((job.status, finding["kind"], finding["blame"]), (124, "launcher-stuck", "environment"), job)
        return finding

    def test_a_daemon_that_cannot_connect_back(self) -> None:
        finding = self.stuck_start(OMPI4, "ip rule add to 10.77.0.11 ipproto tcp blackhole")
        self.assertRegex(finding["summary"], r"started no rank.*orted.*no answer to its connect from 10\.77\.0\.11")

    def test_an_ssh_that_never_gets_through(self) -> None:
        # The server accepts the connection, and says nothing.
        server = "import socket, signal; s = socket.create_server(('', 22)); open('listens', 'w'); signal.pause()"
        before = "\n".join([*(on_host(f"node{i}", line("python3", "-c", server.replace("listens", f"{self.work}/listens{i}"))) + " &" for i in (0, 1)),
                            "until [ -e listens0 -a -e listens1 ]; do sleep 0.05; done"])
        finding = self.stuck_start(OMPI4, before, "--mca", "plm_rsh_agent", "ssh -F /dev/null")
        self.assertRegex(finding["summary"], r"ssh to node[01] .*no daemon has connected back")

    def test_a_launcher_that_starts_nothing(self) -> None:
        os.mkfifo(self.work / "never-written")
        job = self.record(["mpirun.openmpi", "--hostfile", "never-written", "-n", 1, "true"], "--on-hang", "kill", "--hang-after", "3s")
        finding = self.assert_diagnosed(job, "hang", "launcher-stuck", [])
        self.assertIn("has started no process", finding["summary"])
        self.assertRegex(finding["evidence"][0], "sleeps under .*hostfile")

    def test_a_daemon_that_is_refused_while_other_ranks_start(self) -> None:
        before = on_host("node1", "ip rule add to 10.77.0.1 ipproto tcp prohibit")
        finding = self.stuck_start(Launcher(STACKS["mpich"]), before)
        self.assertRegex(finding["summary"], r"not started rank 1 .*hydra_pmi_proxy .*exited with status")
        self.assertEqual((finding["culprits"], finding["victims"]), ([1], [0]))


if __name__ == "__main__":
    main()
