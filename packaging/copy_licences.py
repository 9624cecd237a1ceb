"""copy_licences.py RECORD DIR: copies the licences of an installed conda package, given its file in conda-meta, into DIR."""

import json
import shutil
import sys
from pathlib import Path


def copy_licences(record: Path, directory: Path) -> None:
    package = json.loads(record.read_text())
    copy = directory / package["name"]
    folders = list(Path(package["extracted_package_dir"]).glob("*/licenses"))  # in info, or for GCC's libraries in share
    if not folders:
        sys.exit(f"{package['name']} has no licence file, so it cannot be bundled")
    for folder in folders:
        shutil.copytree(folder, copy, dirs_exist_ok=True)
    (copy / "PACKAGE").write_text(f"{package['name']} {package['version']}, build {package['build']} of conda-forge, under {package['license']}\n")


if __name__ == "__main__":
    copy_licences(*map(Path, sys.argv[1:]))
