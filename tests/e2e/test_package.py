"""The tarball of scripts/package, as an ordinary user: on glibc 2.17, and here without the build's packages."""

import os
import shutil
from pathlib import Path

from harness import Job, JobTest, main
from stacks import BUILD, FURTHER, STACKS, Word, build, line_of

OLD = Path(FURTHER or "/nowhere", "old-glibc")
AS_USER = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
UNPACK = 'tar xzf ranktape.tar.gz && PATH=$(echo "$PWD"/ranktape-*/bin):$PATH && '
DIAGNOSE = 'ranktape run -o recording --on-hang kill -- "$@"; ranktape bundle -o saved recording && ranktape report saved'
# A system of nothing but that glibc, BusyBox and MPICH
IN_OLD_SYSTEM = """set -e
old=$1 && shift
mount -t tmpfs none /mnt
mkdir -p /mnt/bin /mnt/lib64 /mnt/dev /mnt/proc /mnt/sys /mnt/etc /mnt/tmp "/mnt$old" "/mnt$PWD"
chmod 1777 /mnt/tmp
cp /bin/busybox /mnt/bin && chroot /mnt /bin/busybox --install -s /bin
echo "127.0.0.1 localhost $(hostname)" >/mnt/etc/hosts
mount --bind "$old/x86_64-conda-linux-gnu/sysroot/lib64" /mnt/lib64
for place in /dev /proc /sys "$old" "$PWD"; do mount --rbind "$place" "/mnt$place"; done
exec chroot --userspec=65534:65534 /mnt /bin/env -i PATH="/bin:$old/bin" /bin/sh -c 'cd "$0" && exec "$@"' "$PWD" "$@"
"""
WITHOUT_PACKAGES = """set -e
for name in dw elf fmt archive ncursesw inih acl zstd ibverbs; do
  mount --bind /dev/null "$(realpath "$(ls /usr/lib/*/lib$name.so.* | head -n 1)")"
done
exec "$@"
"""


class Package(JobTest):
    def setUp(self) -> None:
        super().setUp()
        if os.geteuid() != 0 or not OLD.is_dir():
            self.skip("it needs root, to become another user, and `scripts/stacks $STACKS old-glibc`")
        tarball, = BUILD.glob("ranktape-*-linux-x86_64.tar.gz")
        shutil.copy(tarball, self.work / "ranktape.tar.gz")
        self.work.parent.chmod(0o755)
        self.work.chmod(0o777)

    def old_program(self, source: str) -> str:
        flags = (f"-I{OLD}/include", f"-L{OLD}/lib", f"-Wl,-rpath,{OLD}/lib", "-lmpi", "-ldl")
        return shutil.copy(build(f"{OLD}/bin/x86_64-conda-linux-gnu-gcc", source, flags, None), self.work)

    def in_old_system(self, script: str, *words: Word) -> Job:
        return self.execute(["bash", "-c", IN_OLD_SYSTEM, "bash", OLD, "sh", "-c", script, "sh", *words])

    def assert_deadlock(self, job: Job) -> None:
        self.assertEqual(job.status, 0, job)
        for text in (job.stderr, job.stdout):
            self.assertRegex(text, rf"(?s)deadlock \(proven\).*deadlock\.c:{line_of('deadlock.c', 'recv')}", job)

    def test_a_deadlock_on_glibc_2_17(self) -> None:
        job = self.in_old_system(f"/lib64/libc.so.6; {UNPACK}{DIAGNOSE}", "mpiexec", "-n", 2, self.old_program("deadlock.c"))
        self.assertIn("release version 2.17", job.stdout)
        self.assert_deadlock(job)

    def test_a_crash_on_glibc_2_17(self) -> None:
        job = self.in_old_system(UNPACK + DIAGNOSE, "mpiexec", "-n", 2, self.old_program("crash.c"), "segv", "thread")
        self.assertRegex(job.stdout, rf"(?s)Rank 1 crashed with SIGSEGV in write_wildly\s+\(crash\.c:{line_of('crash.c', 'segv')}\)", job)

    def test_an_ordinary_build_does_not_stop_a_job_there(self) -> None:
        for folder in ("bin", "lib"):
            shutil.copytree(BUILD / folder, self.work / folder)
        job = self.in_old_system('LD_PRELOAD=$PWD/lib/libranktape.so "$@"', "mpiexec", "-n", 3, self.old_program("hello.c"))
        self.assertEqual((job.status, job.stdout), (0, "sum 3\n"), job)

    def test_here_without_the_packages(self) -> None:
        stack = STACKS["ompi4"]
        launch = stack.launch(2, shutil.copy(stack.compile("deadlock.c"), self.work))
        script = f"ranktape check --transport verbs; {DIAGNOSE}"
        self.assertEqual(self.execute([*AS_USER, "sh", "-c", UNPACK + "true"]).status, 0)
        job = self.execute(["sh", "-c", WITHOUT_PACKAGES, "sh", *AS_USER, "env", f"TMPDIR={self.work}", f"HOME={self.work}", "sh", "-c",
                            f'PATH=$(echo "$PWD"/ranktape-*/bin):$PATH; {script}', "sh", *launch])
        self.assertIn("libibverbs.so.1 is needed", job.stdout + job.stderr)
        self.assert_deadlock(job)


if __name__ == "__main__":
    main()
