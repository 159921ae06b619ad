"""Handles a source distribution as a plain file.

Usage: sdist.py fetch REQUIREMENTS FILE    saves the one sdist that a requirements file names, through the user's pip
       sdist.py describe FILE              prints what its PKG-INFO requires, as JSON
"""

import email
import json
import os
import runpy
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path
from typing import Any

STARTS_A_PROCESS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.fork")


def fetch(requirements: str, target: Path) -> None:
    """pip has the whole file when it first opens it for reading, and would go on to unpack and build it.

    Should that moment be missed, the ban on processes stops the build.
    """

    def watch(event: str, arguments: Any) -> None:
        if event in STARTS_A_PROCESS:
            raise PermissionError("nothing is run while downloading")
        if event == "open" and arguments[1] in ("r", "rb") and not target.exists():
            path = str(arguments[0])
            if path.endswith(target.suffix) and path not in sys.path:
                # The copy opens the file again.
                target.touch()
                shutil.copy(path, target)
                os._exit(0)

    sys.addaudithook(watch)
    sys.argv = ["pip", "download", "--no-input", "--no-deps", "--no-cache-dir", "--requirement", requirements]
    runpy.run_module("pip", run_name="__main__")


def is_metadata(name: str) -> bool:
    return name.count("/") == 1 and name.endswith("/PKG-INFO")


def metadata_of(sdist: Path) -> bytes:
    """Empty if it has none."""
    if zipfile.is_zipfile(sdist):
        with zipfile.ZipFile(sdist) as zipped:
            return next((zipped.open(name).read(1 << 20) for name in zipped.namelist() if is_metadata(name)), b"")
    with tarfile.open(sdist) as archive:
        members = (archive.extractfile(each) for each in archive if is_metadata(each.name))
        return next((member.read(1 << 20) for member in members if member), b"")


def describe(sdist: Path) -> None:
    metadata = email.message_from_bytes(metadata_of(sdist))
    print(json.dumps([metadata.get_all(field, []) for field in ("Requires-Dist", "Provides-Extra")]))


if sys.argv[1] == "fetch":
    fetch(sys.argv[2], Path(sys.argv[3]))
else:
    describe(Path(sys.argv[2]))
