"""Nothing of a recording is removed until another copy is in place."""

import json
from pathlib import Path

from cluster import line
from harness import LIBRARY, RANKTAPE, main, report
from shell import STACK, TAPES, UNTIL_SAVED, ScriptTest, collect, launch, run

KEPT = "/dev/shm/ranktape-*.kept"


def crash() -> str:
    return launch(2, "crash.c", "segv")


def unshared(command: str) -> str:
    """The command sees another directory in place of the recording, which it cannot write to."""
    return line("unshare", "--mount", "sh", "-c", f'mount -t tmpfs -o ro none "$RANKTAPE_DIR" && exec {command}')


def contents(directory: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in directory.iterdir()}


class Watcher(ScriptTest):
    def test_the_files_of_more_than_four_jobs_wait_to_be_collected(self) -> None:
        hello = launch(1, "hello.c")
        others = "; ".join(run(unshared(hello), "-o", f"other-{number}") for number in range(6))
        self.assert_diagnosed(self.script(f"{run(unshared(crash()))}; {others}; {collect('env')}"), "crash", "signal", [1])

    def test_kept_files_do_not_fill_the_host(self) -> None:
        job = self.script(f"""mkdir tapes; mount -t tmpfs -o size=64m none tapes; export RANKTAPE_TMPDIR=$PWD/tapes
            for day in 1 2 3 4 5 6 7; do
                kept=tapes/ranktape-$UID-$day.kept; mkdir -m 700 $kept; fallocate -l 3M $kept/file; touch -d 2020-01-0$day $kept
            done
            {run(launch(1, 'hello.c'))} >/dev/null; ls tapes | cut -d- -f3""")
        self.assertEqual(job.stdout.split(), [f"{day}.kept" for day in range(3, 8)], job)

    def test_a_job_that_removes_its_recording_and_crashes(self) -> None:
        job = self.script(f"{run(f'rm -r recording; {crash()}')}; cp -r {KEPT} kept")
        self.assertRegex(job.stderr, r"this host's part is in /dev/shm/ranktape-\S+\.kept")
        self.assertEqual(report(self.work / "kept")["findings"][0]["culprits"], [1])

    def test_tapes_that_can_be_saved_nowhere_stay(self) -> None:
        block = f"touch {TAPES}.kept; mount --bind -o ro recording recording"
        job = self.script(f"{run(f'{block}; {crash()}')}; umount recording; rm {KEPT}; {collect('env')}")
        self.assert_diagnosed(job, "crash", "signal", [1])
        self.assert_nothing_left(job)

    def test_a_tape_that_cannot_be_read_is_set_aside(self) -> None:
        plant = f"mkdir -m 700 {TAPES}; echo precious >{TAPES}/1-1.tape"
        job = self.script(f"{run(f'{plant}; {crash()}')}; cat {KEPT}/1-1.tape")
        self.assertEqual(job.stdout.splitlines()[-1], "precious", job)
        self.assertRegex(job.stderr, r"a tape cannot be read.*It is left in /dev/shm/")

    def test_rescued_tapes_stay_out_of_a_new_recording_of_the_same_name(self) -> None:
        # The end of a PID namespace kills `run`, the ranks and their watcher at once.
        hung = f"{run(launch(2, 'deadlock.c'), '--on-finding', 'touch found')} & until [ -e found ]; do sleep 0.02; done"
        job = self.script(f"""{line('unshare', '--pid', '--fork', '--mount-proc', 'sh', '-c', hung)}
            rm -r recording; {run(launch(2, 'hello.c'))} && cp -r {KEPT} kept""")
        self.assert_healthy(job)
        self.assertEqual([len(report(self.work / name)["ranks"]) for name in ("recording", "kept")], [2, 2])


class Monitor(ScriptTest):
    def test_a_directory_that_is_used_again_keeps_its_withdrawn_findings(self) -> None:
        open_gate = self.make_gate()
        first = self.start(["sh", "-c", run(launch(2, "held_up.c"), "--hang-after", "500ms")])
        first.await_stderr("HANG +rank-outside")
        open_gate()
        before = first.finish().report()["findings"]
        second = self.start(["env", f"LD_PRELOAD={LIBRARY}", "RANKTAPE_DIR=recording", "sh", "-c", launch(1, "held_up.c")], linger=True)
        second.await_true(lambda: "held_up" not in str(json.loads((second.recording / "job.json").read_text())["command"]), "its job.json")
        open_gate()
        self.assertEqual([finding["summary"] for finding in second.finish().report()["findings"]], [before[0]["summary"]])


class Collect(ScriptTest):
    def test_a_recording_without_job_json_stays_whole(self) -> None:
        program = STACK.compile("hello.c", STACK.compile("crashing_constructor.c", "-c", name="constructor.o"))
        self.script(f"{line('env', f'LD_PRELOAD={LIBRARY}', 'RANKTAPE_DIR=recording', *STACK.launch(1, program))}; {UNTIL_SAVED}")
        (self.work / "recording/job.json").unlink()
        before = contents(self.work / "recording")
        self.assertEqual([Path(name).suffix for name in before], [".tapes"])
        for launcher in (["env"], STACK.launch(3)):
            job = self.script(collect(*launcher))
            self.assertEqual((job.status, contents(self.work / "recording")), (0, before), job)

    def test_only_what_has_arrived_is_removed(self) -> None:
        """After the first launch, one kept file changes and another appears."""
        meddle = f'"$@"; [ -e late ] || for file in {KEPT}/*.tapes; do cp $file ${{file%/*}}/late.1000000000000.tapes; echo >>$file; touch late; done'
        job = self.script(f"""{run(unshared(crash()))}
            {collect('sh', '-c', meddle, 'sh')}; ls {KEPT} | wc -l
            {collect('env')}; ls -d {KEPT}""")
        self.assertEqual(job.stdout.splitlines()[-1], "2", job)
        self.assert_diagnosed(job, "crash", "signal", [1])
        self.assertTrue((job.recording / "late.1000000000000.tapes").exists())
        self.assert_nothing_left(job)

    def test_an_older_copy_replaces_no_newer_file(self) -> None:
        for name, program in (("older", "hello.c"), ("recording", "late_exit.c")):
            self.execute([RANKTAPE, "run", "-o", name, "--", *STACK.launch(1, STACK.compile(program))])
        (newer,), before = (self.work / "recording").glob("*.tapes"), contents(self.work / "recording")
        job = self.script(f"""kept={TAPES}.kept
            mkdir -m 700 $kept && cp older/*.tapes $kept/{newer.name} && {collect('env')}""")
        self.assertEqual((job.status, contents(job.recording)), (0, before), job)

    def test_a_copy_that_cannot_be_stored_stays_on_its_host(self) -> None:
        job = self.script(f"""{run(unshared(crash()))}
            mount --bind -o ro recording recording; {collect('env')}; umount recording; {collect('env')}""")
        self.assertRegex(job.stderr, r"(?s)Read-only file system. The hosts still have their files.*now has 2 ranks")
        self.assert_diagnosed(job, "crash", "signal", [1])


class Run(ScriptTest):
    def test_repeat_leaves_the_jobs_own_files(self) -> None:
        job = self.script(run("echo round | tee -a recording/checkpoint.state >>recording/mixed.1.tapes", "--repeat", 3))
        self.assertEqual([(job.recording / name).read_text() for name in ("checkpoint.state", "mixed.1.tapes")], ["round\n" * 3] * 2)

    def test_of_many_runs_with_one_directory_only_one_starts(self) -> None:
        job = self.script(f"for i in $(seq 12); do {run('echo started')} & done; wait")
        self.assertEqual((job.stdout, job.stderr.count("already holds a recording")), ("started\n", 11), job)


if __name__ == "__main__":
    main()
