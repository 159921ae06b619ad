"""Downloads what order.json lists into packages/, for the sandbox's Python, through the user's own pip.

pip would run an sdist's build code to read its metadata. So it is asked for wheels only, and may start no process.
An sdist is fetched as a plain file, and a stand-in wheel made from its PKG-INFO lets pip go on resolving.
"""

import contextlib
import email
import importlib.metadata
import io
import json
import re
import runpy
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path
from typing import Any

ORDER = json.loads(Path("order.json").read_text())
PYTHON = ORDER["python"] or ".".join(map(str, sys.version_info[:3]))
PACKAGES, STAND_INS = Path("packages"), Path("stand-ins")
STAND_IN_TAG = "0standin-py3-none-any"
MAX_SDISTS = 50
NEWER_PIP = "pip==26.0.1 --hash=sha256:bdb1b08f4274833d62c1aa29e20907365a2ceb950410df15fc9521bad440122b"
SDIST = re.compile(r"\.(zip|tgz|tar(\.(gz|bz2|xz))?)$")
AWAITED: "list[str]" = []
UNMET = re.compile(r"No matching distribution found for (\S+)|available for your environment:\s+(\S+)")
CONSTRAINED = re.compile(r"The user requested \(constraint\) ([^\s;]+)")


class Output(io.StringIO):
    """Keeps what pip says, and passes on the line that names each package."""

    def write(self, text: str) -> int:
        if text.startswith("Collecting") and sys.__stdout__:
            print(text.split(" (")[0].strip(), file=sys.__stdout__, flush=True)
        return super().write(text)


def forbid_processes(event: str, _: Any) -> None:
    if event in ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.fork"):
        raise PermissionError("a package would have to be built, and nothing is run while downloading")


def keep_sdist(event: str, arguments: Any) -> None:
    """pip has the whole file when it first opens it for reading, and would go on to unpack and build it."""
    if event == "open" and AWAITED and arguments[1] in ("r", "rb"):
        path = Path(str(arguments[0]))
        if SDIST.search(path.name) and str(path) not in sys.path:
            AWAITED.clear()
            shutil.copy(path, PACKAGES)
            raise KeyboardInterrupt


def pip(*arguments: str) -> str:
    """What it said if it failed, or nothing."""
    sys.argv = ["pip", "download", "--no-input", "--disable-pip-version-check", "--progress-bar=off"]
    sys.argv += ["--python-version", PYTHON, f"--dest={PACKAGES}"]
    sys.argv += [f"--uploaded-prior-to={ORDER['before']}", *arguments] if ORDER["before"] else arguments
    said = Output()
    with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
        try:
            runpy.run_module("pip", run_name="__main__")
        except SystemExit as ended:
            return said.getvalue() if ended.code else ""
    return ""


def take_a_pip_that_reads_dates() -> None:
    if int(importlib.metadata.version("pip").split(".")[0]) < 26:
        Path("pip.txt").write_text(NEWER_PIP)
        arguments = ["download", "--quiet", "--no-input", "--only-binary=:all:", "--dest=newer-pip", "-r", "pip.txt"]
        if subprocess.run([sys.executable, "-m", "pip", *arguments]).returncode:
            sys.exit("that takes pip 26")
        sys.path.insert(0, str(next(Path("newer-pip").iterdir()).resolve()))


def platforms() -> "list[str]":
    newest, machine = int(ORDER["glibc"].split(".")[1]), ORDER["machine"]
    older = ["manylinux2014", "manylinux2010", "manylinux1", "linux"]
    return [f"{name}_{machine}" for name in [f"manylinux_2_{minor}" for minor in range(newest, 4, -1)] + older]


def download_wheels(requirements: "list[str]", constraints: "list[str]") -> str:
    Path("constraints.txt").write_text("\n".join(constraints))
    arguments = ["--only-binary=:all:", "--implementation=cp", "--constraint=constraints.txt"]
    arguments += [f"--platform={each}" for each in platforms()]
    # One by one, since pip lists a folder only once.
    arguments += [f"--find-links={stand_in}" for stand_in in STAND_INS.iterdir()]
    return pip(*arguments, "--", *requirements)


def download_sdist(requirement: str) -> Path:
    before = set(PACKAGES.iterdir())
    AWAITED.append(requirement)
    said = pip("--no-binary=:all:", "--no-deps", "--", requirement)
    AWAITED.clear()
    for path in set(PACKAGES.iterdir()) - before:
        return path
    raise LookupError(" ".join(line for line in said.splitlines() if line.startswith("ERROR"))[-300:])


def metadata_of(sdist: Path) -> Any:
    if zipfile.is_zipfile(sdist):
        with zipfile.ZipFile(sdist) as zipped:
            return email.message_from_bytes(zipped.read(next(filter(is_metadata, zipped.namelist()))))
    with tarfile.open(sdist) as archive:
        member: Any = archive.extractfile(next(filter(is_metadata, archive.getnames())))
        return email.message_from_bytes(member.read(1 << 20))


def is_metadata(name: str) -> bool:
    return name.count("/") == 1 and name.endswith("/PKG-INFO")


def write_stand_in(metadata: Any) -> None:
    stem = "-".join(re.sub(r"[^\w.!+]+", "_", metadata[field]) for field in ("Name", "Version"))
    kept = [
        (key, value) for key, value in metadata.items() if key in ("Name", "Version", "Requires-Dist", "Provides-Extra")
    ]
    with zipfile.ZipFile(STAND_INS / f"{stem}-{STAND_IN_TAG}.whl", "w") as wheel:
        wheel.writestr(
            f"{stem}.dist-info/METADATA", "Metadata-Version: 2.1\n" + "".join(f"{k}: {v}\n" for k, v in kept)
        )
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")


def without_a_wheel(said: str) -> str:
    """The requirement that pip could not meet, with the version that a lock file gives it."""
    unmet, pins = UNMET.search(said), CONSTRAINED.findall(said)
    name = (unmet[1] or unmet[2]).rstrip(";") if unmet else ""
    return next((pin for pin in reversed(pins) if not name or pin.startswith(f"{name}==")), name)


def download(requirements: "list[str]", constraints: "list[str]") -> None:
    tried: set[str] = set()
    while said := download_wheels(requirements, constraints):
        wanted = without_a_wheel(said)
        errors = [line for line in said.splitlines() if line.startswith(("ERROR", "PermissionError"))]
        if not wanted or wanted in tried or len(tried) == MAX_SDISTS:
            sys.exit("\n".join(errors)[-1000:] or said[-1000:])
        tried.add(wanted)
        try:
            write_stand_in(metadata_of(download_sdist(wanted)))
        except Exception as error:
            sys.exit(f"no wheel or sdist of {wanted} could be had ({error})")


if ORDER["before"]:
    take_a_pip_that_reads_dates()
sys.addaudithook(forbid_processes)
sys.addaudithook(keep_sdist)
STAND_INS.mkdir(exist_ok=True)
for listed in filter(None, ORDER["lists"]):
    download(listed, ORDER["constraints"])
for stand_in in PACKAGES.glob(f"*-{STAND_IN_TAG}.whl"):
    stand_in.unlink()
