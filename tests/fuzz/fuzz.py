#!/usr/bin/env python3
"""Replays the corpus of each reader, or with --seconds fuzzes it. `scripts/sanitize` builds the fuzzer.

Seeds are made from tests/samples, and from any further recordings and bundles. corpus/ holds inputs that once failed.
"""

import argparse
import os
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
TARGETS = ("tape", "host", "bundle", "rule", "manifest", "site")
TABLES, ENDING, EVENTS = 2, 3, 4
RULES = ("stall:MPI_Allreduce,rank=2,after=10", "delay:flush,p=5%,for=1m30s,seed=7;skip:ucp_put_nbx,times=2")
SITE_FILE = """# for all jobs
output-pattern = /scratch/%u-%J
group = root
hang-after = 1m30s ; or longer
on-hang = kill
keep = all
tape-size = 8M
ignore = leak:solver.c:12,slow-rank
"""


def unzstd(packed: bytes) -> bytes:
    return subprocess.run(["zstd", "-dc"], input=packed, capture_output=True, check=True).stdout


def records_of(contents: bytes) -> Iterator[tuple[int, int, bytes]]:
    while contents:
        kind, process, size = struct.unpack_from("<HIQ", contents, 10)
        yield kind, process, unzstd(contents[32:32 + size])
        contents = contents[32 + size:]


def plain(contents: bytes) -> bytes:
    """Small inputs are mutated to more effect, so one rank's events will do, and no copy of a stack."""
    return b"".join(b"\n#record\n" + bytes([kind, process]) + record for kind, process, record in records_of(contents)
                    if (kind != EVENTS or process == 0) and (kind != ENDING or len(record) < 4096))


def seeds_of(recording: Path) -> Iterator[tuple[str, bytes]]:
    yield "manifest", (recording / "job.json").read_bytes()
    for path in recording.glob("*.tapes"):
        yield from (("host", path.read_bytes()), ("host", plain(path.read_bytes())), ("host", plain(path.read_bytes()) + b"\0"))
        yield from (("tape", record) for kind, _, record in records_of(path.read_bytes()) if kind in (TABLES, ENDING, EVENTS))


def seeds_of_bundle(bundle: Path) -> Iterator[tuple[str, bytes]]:
    symbols = subprocess.run(["tar", "-xOf", bundle, "--wildcards", "*.symbols"], capture_output=True, check=True).stdout
    yield from (("bundle", bundle.read_bytes()), ("bundle", unzstd(bundle.read_bytes())), ("bundle", plain(symbols)))


def seeds_of_core(core: Path) -> Iterator[tuple[str, bytes]]:
    """The samples' cores hold a live tape of 1 MiB."""
    memory = unzstd(core.read_bytes())
    yield "tape", memory[memory.index(b"RANKTAPE"):][:1 << 20]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fuzzer", type=Path)
    parser.add_argument("recordings", type=Path, nargs="*")
    parser.add_argument("--seconds", type=int, help="for each reader; what fails is written to the current directory")
    parser.add_argument("--target", choices=TARGETS, action="append")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        seeds = [("rule", rule.encode()) for rule in RULES] + [("site", SITE_FILE.encode())]
        for recording in [*(HERE.parent / "samples").iterdir(), *options.recordings]:
            read = seeds_of if recording.is_dir() else seeds_of_core if ".core" in recording.suffixes else seeds_of_bundle
            seeds += read(recording)
        for number, (target, seed) in enumerate(seeds):
            (scratch / target).mkdir(exist_ok=True)
            (scratch / target / str(number)).write_bytes(seed)
        failed = []
        for target in options.target or TARGETS:
            corpus = [path for path in (scratch / target, HERE / "corpus" / target) if path.exists()]
            extent = f"-max_total_time={options.seconds}" if options.seconds else "-runs=0"
            command = ["setarch", "-R", options.fuzzer, extent, "-entropic=0", "-malloc_limit_mb=1024", "-timeout=60", f"-artifact_prefix={target}-", *corpus]
            if subprocess.run(command, env={**os.environ, "RANKTAPE_FUZZ": target}, check=False).returncode != 0:
                failed.append(target)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
