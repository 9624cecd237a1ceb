"""Installed trees and the Debian package run real jobs where the checkout and the build are out of sight."""

import re
import shutil
import subprocess
from pathlib import Path

from cluster import LAB
from harness import JobTest, main, output_of
from stacks import BUILD, STACKS, TESTS, Word


def output(*command: Word, cwd: Path | None = None) -> str:
    return subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, check=True).stdout


class Installed(JobTest):
    def check_tree(self, prefix: Path) -> None:
        stack = STACKS["ompi4"]
        program = shutil.copy(stack.compile("deadlock.c"), self.work)
        hosts = shutil.copy(LAB / "with-hosts", self.work)
        hide = f'for place in "{BUILD}" "{TESTS.parent}"; do mount -t tmpfs none "$place"; done; exec "$@"'
        job = self.execute(["sh", "-c", hide, "sh", hosts, 2, prefix / "bin" / "ranktape", "run", "-o", "recording", "--on-hang", "kill", "--",
                            *stack.launch(2, "-H", "node0,node1", program)])
        self.assert_diagnosed(job, "hang", "deadlock", [0, 1])

    def test_a_moved_prefix_with_a_space(self) -> None:
        output("cmake", "--install", BUILD, "--prefix", self.work / "first")
        prefix = (self.work / "first").rename(self.work / "my tools")
        self.check_tree(prefix)

        for command in re.findall(r"^  ([a-z]+) ", output_of("--help"), re.MULTILINE):
            page = (prefix / "share" / "man" / "man1" / f"ranktape-{command}.1").read_text().replace("\\-", "-")
            options = set(re.findall(r"^  (?:-\w,)?(--[-a-z]+)", output_of(command, "--help"), re.MULTILINE)) - {"--help"}
            self.assertEqual([option for option in options if option not in page], [], command)

        script = 'source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _ranktape "$1"; echo "${COMPREPLY[*]}"'
        for words, wanted in ((["c"], "collect check"), (["bisect", "--b"], "--budget"), (["run", "--on-"], "--on-hang --on-finding"), (["timeline", "--format", ""], "text jsonl perfetto"),
                              (["run", "--on-hang", "=", "k"], "kill"), (["run", "--keep", "="], "failed all"), (["help", "t"], "timeline top"), (["--v"], "--version")):
            self.assertEqual(output("bash", "-c", script, prefix / "share/bash-completion/completions/ranktape", prefix / "bin/ranktape", *words), f"{wanted}\n")

    def test_the_module_file_finds_its_installation(self) -> None:
        output("cmake", "--install", BUILD, "--prefix", self.work / "tools")
        (self.work / "modules" / "ranktape").mkdir(parents=True)
        module, = (self.work / "tools/share/modulefiles/ranktape").iterdir()
        (self.work / "modules" / "ranktape" / module.name).symlink_to(module)
        script = 'source /usr/share/modules/init/bash; module use "$0"; module load ranktape; command -v ranktape'
        for folder in ("tools/share/modulefiles", "modules"):
            self.assertEqual(output("bash", "-c", script, self.work / folder), f"{self.work}/tools/bin/ranktape\n")

    def test_the_debian_package(self) -> None:
        output("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", self.work)
        package, = self.work.glob("ranktape_*.deb")
        depends = output("dpkg-deb", "--field", package, "Depends")
        for name in ("libc6", "libdw1", "libarchive13", "libzstd1", "libncursesw6"):
            self.assertIn(name, depends)
        self.assertNotRegex(depends, "mpi|ucx|verbs")
        output("dpkg-deb", "--extract", package, self.work / "root")
        self.check_tree(self.work / "root" / "usr")


if __name__ == "__main__":
    main()
