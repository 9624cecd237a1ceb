"""Bundles and Markdown: what they hold, what they never do, and hostile archives."""

import io
import shutil
import struct
import subprocess
import tarfile
from pathlib import Path

from harness import Job, JobTest, main, on_stacks, output_of, ranktape, report, timeline
from stacks import STACKS, Stack

SECRET = "S3cr3tPa" * 4


def unzstd(packed: bytes) -> bytes:
    return subprocess.run(["zstd", "-dc"], input=packed, capture_output=True, check=True).stdout


def plain_bytes(contents: bytes) -> bytes:
    """Of a file of records, all that they unpack to."""
    frames = b""
    while contents.startswith(b"RANKHOST"):
        end = 32 + struct.unpack_from("<Q", contents, 16)[0]
        frames, contents = frames + contents[32:end], contents[end:]
    return unzstd(frames) if frames else contents


class Bundles(JobTest):
    def crash(self, stack: Stack) -> Job:
        self.program = Path(shutil.copy(stack.compile("secret.c"), self.work / "app"))
        return self.record(stack.launch(2, self.program), env={"PLANTED": SECRET, "UCX_AUTH_TOKEN": SECRET, "UCX_WARN_UNUSED_ENV_VARS": "n"})

    def bundle_of(self, job: Job) -> Path:
        output_of("bundle", "-o", self.work / "bug réport", job.recording)
        return self.work / "bug réport"

    @on_stacks()
    def test_it_needs_neither_the_binaries_nor_the_recording(self, stack: Stack) -> None:
        job = self.crash(stack)
        before = job.report(), job.timeline(), job.text_report("--internals")
        bundle = self.bundle_of(job)
        shutil.rmtree(job.recording)
        self.program.unlink()
        self.assertEqual((report(bundle), timeline(bundle), output_of("report", "--internals", bundle)), before)
        self.assert_points_at(report(bundle)["findings"][0], "secret.c", "segv")
        self.assertIn("secret.c", output_of("top", bundle))
        output_of("bundle", "-o", self.work / "again", bundle)
        self.assertEqual(report(self.work / "again"), before[0])

    def test_a_finding_that_needs_symbol_tables(self) -> None:
        stack = STACKS["shmem4"]
        job = self.record(stack.launch(2, shutil.copy(stack.compile("shmem_waits.c"), self.work / "app")), "--on-hang", "kill", "--hang-after", "1s")
        before, bundle = job.report(), self.bundle_of(job)
        (self.work / "app").unlink()
        self.assertEqual((report(bundle), before["outcome"]), (before, "hang"))

    @on_stacks()
    def test_a_secret_is_nowhere_in_it(self, stack: Stack) -> None:
        job = self.crash(stack)
        word = SECRET[:8].encode()
        self.assertIn(word, b"".join(plain_bytes(path.read_bytes()) for path in job.recording.iterdir()))
        with tarfile.open(fileobj=io.BytesIO(unzstd(self.bundle_of(job).read_bytes()))) as archive:
            files = {Path(member.name).name: plain_bytes(archive.extractfile(member).read()) for member in archive}
        self.assertEqual([name for name, contents in files.items() if word in contents], [])
        listed = output_of("bundle", "--list", job.recording)
        self.assertEqual([line.split()[0] for line in listed.splitlines()[:-2]], list(files))
        self.assertIn("UCX_WARN_UNUSED_ENV_VARS", listed)

    def test_markdown(self) -> None:
        stack = STACKS["ompi4-ucx"]
        program = stack.compile("deadlock.c")
        padding = {f"UCX_UNUSED_{i}": "x" * 150 for i in range(30)}
        job = self.record([*stack.launch(1, "-x", "UCX_RNDV_THRESH=9k", program, "```\n# <b>\x1b"), ":", "-n", 1, program], "--on-hang", "kill", env=padding)
        text = job.text_report("--markdown")
        self.assertLess(len(text.encode()), 20_000)
        for pattern in (r"deadlock \(proven\)", r"main deadlock.c:\d+ > MPI_Recv", "never returned", r"libmpi: /\S+, Open MPI v4[.\d]+, build id \w{40}, on \w+",
                        r"libucp: .*UCX 1\.", "libpmix: ", "pml_ucx", "in use: .*/memory", "DIFFERS on rank 0: UCX_RNDV_THRESH=9k", "ranks 0,1, with .* free in /dev/shm",
                        "system: .*Linux", "locked memory", "command: mpirun"):
            self.assertRegex(text, pattern)
        self.assertEqual([line for line in text.splitlines() if line and not line.startswith(("    ", "## ", "### ")) or "\x1b" in line], [])

    def test_nothing_is_overwritten_or_half_written(self) -> None:
        job = self.record(["true"])
        (self.work / "mine").write_text("precious")
        for target, words in ((self.work / "mine", "exists"), (self.work / "no" / "place", "No such file")):
            done = ranktape("bundle", "-o", target, job.recording)
            self.assertEqual(done.returncode, 1)
            self.assertIn(words, done.stderr)
        self.assertEqual((self.work / "mine").read_text(), "precious")
        bundle = self.bundle_of(job)
        bundle.write_bytes(bundle.read_bytes()[:-20])
        self.assertIn("cut short", ranktape("report", bundle).stderr)

    def test_hostile_names_write_nothing(self) -> None:
        with tarfile.open(self.work / "hostile", "w") as archive:
            link = tarfile.TarInfo("out")
            link.type, link.linkname = tarfile.SYMTYPE, str(self.work)
            archive.addfile(link)
            for name in ("job.json", "../escaped", f"{self.work}/absolute", "out/through-link"):
                member = tarfile.TarInfo(name)
                member.size = 2
                archive.addfile(member, io.BytesIO(b"{}"))
        (self.work / "tmp").mkdir()
        self.assertEqual(ranktape("report", self.work / "hostile", env={"TMPDIR": self.work / "tmp"}).returncode, 0)
        self.assertEqual(sorted(path.name for path in self.work.rglob("*")), ["hostile", "tmp"])

    def test_one_that_unpacks_too_far_is_refused(self) -> None:
        member = tarfile.TarInfo("job.json")
        member.size = 9 << 30
        (self.work / "bomb").write_bytes(member.tobuf(tarfile.GNU_FORMAT) + bytes(1 << 16))
        done = ranktape("report", self.work / "bomb")
        self.assertEqual(done.returncode, 1)
        self.assertIn("more than a bundle may, which is 8 GiB", done.stderr)


if __name__ == "__main__":
    main()
