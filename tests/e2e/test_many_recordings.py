"""`list` and `prune`, on copies of a saved recording."""

import json
import os
import shutil
import time
from pathlib import Path
from typing import Any

from harness import JobTest, Json, main, output_of, ranktape, report
from stacks import TESTS, Word

SAMPLES = TESTS / "samples"
DAY_S = 86400


def listed(*arguments: Word) -> list[Json]:
    return json.loads(output_of("list", "--json", *arguments))["recordings"]


def names(*arguments: Word) -> list[str]:
    return sorted(Path(one["path"]).name for one in listed(*arguments))


class Copies(JobTest):
    def copy(self, name: str, days_old: float = 0, **manifest: Any) -> Path:
        path = Path(shutil.copytree(SAMPLES / "format-2", self.work / name))
        (path / "job.json").write_text(json.dumps({**json.loads((path / "job.json").read_text()), **manifest}))
        self.age(path, days_old)
        return path

    def age(self, path: Path, days: float) -> None:
        for file in path.iterdir():
            os.utime(file, (time.time() - days * DAY_S,) * 2, follow_symlinks=False)

    def assert_refused(self, status: int, message: str, *arguments: Word) -> None:
        done = ranktape(*arguments)
        self.assertEqual((done.returncode, done.stdout), (status, ""), done.stderr)
        self.assertIn(message, done.stderr)


class List(Copies):
    def test_recordings_without_a_synopsis_agree_with_report(self) -> None:
        found = listed(SAMPLES)
        self.assertEqual(len(found), 2)
        for one in found:
            whole = report(Path(one["path"]))
            self.assertEqual((one["job"], one["outcome"], one["kind"], one["hosts"], one["damage"]),
                             (whole["job"], whole["outcome"], whole["findings"][0]["kind"], ["node0"], None))

    def test_filters_and_counts(self) -> None:
        self.copy("a", id="17", user="first", start_ns=time.time_ns())
        self.copy("année 2/b", id="18", user="second", start_ns=10**18)
        kind = listed(self.work)[0]["kind"]
        for options, wanted in ((["--user", "FIRST"], ["a"]), (["--id", "17, 18"], ["a", "b"]), (["--since", "1h30m"], ["a"]),
                                (["--since", "2001-01-01"], ["a", "b"]), (["--host", "node*", "--id", "18"], ["b"]),
                                (["--host", "node1"], []), (["--outcome", "hang"], []), (["--kind", "deadlock"], []),
                                (["--program", "ucp_put", "--kind", kind, "--outcome", "Crash"], ["a", "b"])):
            self.assertEqual(names(*options, self.work), wanted, options)
        self.assertEqual(json.loads(output_of("list", "--json", self.work, self.work / "a"))["counts"], {"kind": {kind: 2}, "host": {"node0": 2}})
        self.assertRegex(output_of("list", "--count", self.work), r"(?m)^2 +node0$")
        self.assertRegex(output_of("list", self.work), rf"\A18 +second +2001-09-0\S+ +ucp_put +crash +{kind} +node0 +\S+année 2/b\n17 .*\n\Z")

    def test_damage_gets_a_line_and_other_directories_do_not(self) -> None:
        (self.copy("manifest") / "job.json").write_text('{"cl')
        os.truncate(next(self.copy("tapes").glob("*.tapes")), 40)
        self.copy("newer", version=99)
        self.copy("whole", user="\x1b[2J\n")
        (self.work / "other/requests").mkdir(parents=True)
        (self.work / "other/job.json").write_text('{"version": 3}')
        (self.work / "other/model.state").touch()
        (self.work / "loop").symlink_to(self.work)
        self.assertEqual({Path(one["path"]).name: one["damage"] is not None for one in listed(self.work)},
                         {"manifest": True, "tapes": True, "newer": True, "whole": False})
        text = output_of("list", self.work)
        self.assertEqual((text.count("\n"), text.count("(damaged: "), text.count("\x1b")), (4, 3, 0), text)

    def test_bad_input(self) -> None:
        self.assert_refused(1, "No such file", "list", self.work / "absent")
        self.assert_refused(2, "no outcome", "list", "--outcome", "crashed", self.work)
        self.assert_refused(2, "no kind", "list", "--kind", "deadlok", self.work)
        for since in ("01/02/2026", "2026-02-30", "7", "1M"):
            self.assert_refused(2, "such as 2026-12-25", "list", "--since", since, self.work)


class Prune(Copies):
    def pruned(self, *options: Word) -> list[str]:
        return [Path(line).name for line in output_of("prune", *options, self.work).splitlines()]

    def test_by_age_and_size(self) -> None:
        paths = [self.copy(f"day{days}", days) for days in (1, 2, 3, 40)]
        each = sum(file.stat().st_size for file in paths[0].iterdir())
        self.assertEqual(self.pruned("--dry-run", "--older-than", "12 hours"), ["day40", "day3", "day2", "day1"])
        self.assertEqual(self.pruned("--healthy"), [])
        self.assertEqual(self.pruned("--older-than", "30D"), ["day40"])
        self.assertEqual(self.pruned("--max-size", f"{2 * each}B"), ["day3"])
        self.assertEqual(sorted(self.work.iterdir()), paths[:2])

    def test_what_it_leaves(self) -> None:
        outside = self.copy("../outside", 40)
        (self.work / "link").symlink_to(outside)
        mixed = self.copy("mixed")
        (mixed / "results.state").write_text("mine")
        (mixed / "requests").symlink_to(outside)
        (mixed / "node9.0123456789abc.tapes").symlink_to(outside / "job.json")
        self.age(mixed, 40)
        self.copy("running", 2, status=-1, end_ns=0)
        self.copy("killed", 8, status=-1, end_ns=0)
        for name, text in (("foreign", "{}"), ("broken", "{")):
            (self.work / name).mkdir()
            (self.work / name / "job.json").write_text(text)
        self.assertEqual(self.pruned("--max-size", "0K"), ["mixed", "killed"])
        self.assertEqual(sorted(path.name for path in mixed.iterdir()), ["node9.0123456789abc.tapes", "requests", "results.state"])
        self.assertEqual(names(self.work, outside), ["broken", "outside", "running"])
        self.assertTrue((self.work / "foreign/job.json").exists())
        self.assert_refused(1, "is a link", "prune", "--max-size", "0K", f"{self.work}/link/")

    def test_bad_input(self) -> None:
        self.copy("kept", 1)
        for age in ("30", "1M"):
            self.assert_refused(2, "with its unit", "prune", "--older-than", age, self.work)
        self.assert_refused(2, "with its unit", "prune", "--max-size", "", self.work)
        self.assert_refused(2, "Give --older-than", "prune", self.work)
        self.assertEqual(names(self.work), ["kept"])


if __name__ == "__main__":
    main()
