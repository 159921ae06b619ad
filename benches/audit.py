"""Audits real agent libraries, compares the findings with agentgap's, and times both on the largest.

Usage: audit.py REPROVE FOLDER

FOLDER keeps the downloads and both tools' findings. Needs micromamba, since agentgap needs Python 3.12.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tarfile
import time
from collections import Counter
from pathlib import Path

from served import output_of

LIBRARIES = ["smolagents==1.21.3", "pyautogen==0.2.35", "crewai==0.80.0", "openai-agents==0.2.11", "agno==1.8.0"]
ROUNDS = 9
REPROVE, FOLDER = (Path(argument).resolve() for argument in sys.argv[1:3])
PEER = FOLDER / "peer/bin"


def source_of(requirement: str) -> Path:
    folder = FOLDER / "sources" / requirement.partition("==")[0]
    if not folder.exists():
        archives = FOLDER / "archives" / folder.name
        output_of(
            PEER / "pip",
            "download",
            "--quiet",
            "--no-deps",
            f"--no-binary={folder.name}",
            f"--dest={archives}",
            requirement,
        )
        with tarfile.open(next(archives.iterdir())) as archive:
            archive.extractall(folder, filter="data")
    return folder


def timed(*command: str | Path) -> tuple[float, str]:
    started = time.perf_counter()
    printed = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    return time.perf_counter() - started, printed


def ours(folder: Path) -> tuple[float, str]:
    return timed(REPROVE, "audit", "--json", folder)


def theirs(folder: Path) -> tuple[float, str]:
    report = FOLDER / "scan.json"
    report.unlink(missing_ok=True)
    return timed(PEER / "harness", "scan", f"--output={report}", folder)[0], report.read_text()


def compare(folder: Path) -> None:
    printed = {"reprove": ours(folder)[1], "agentgap": theirs(folder)[1]}
    for name, text in printed.items():
        (FOLDER / f"{folder.name}.{name}.json").write_text(text)
        counts = Counter(finding["rule_id"] for finding in json.loads(text)["findings"])
        print(f"{folder.name:14}{name:9}", *(f"{rule} {count}" for rule, count in sorted(counts.items())), flush=True)


def main() -> None:
    if not PEER.exists():
        output_of(
            "micromamba",
            "create",
            "--quiet",
            "--yes",
            f"--prefix={PEER.parent}",
            "--channel=conda-forge",
            "python=3.12",
            "pip",
        )
        output_of(PEER / "pip", "install", "--quiet", "agentgap==0.1.0a4")
    sources = [source_of(requirement) for requirement in [*LIBRARIES, "toolz==1.0.0"]]
    for folder in sources:
        compare(folder)

    largest = max(sources, key=lambda folder: sum(file.stat().st_size for file in folder.rglob("*.py")))
    tenfold = FOLDER / "tenfold"
    for number in range(10):
        shutil.copytree(largest, tenfold / str(number), dirs_exist_ok=True)
    rounds = [[ours(largest)[0], theirs(largest)[0], ours(tenfold)[0]] for _ in range(ROUNDS)]
    own, peer, larger = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"{largest.name}: {own:.2f} s, and agentgap {peer:.2f} s, which is {peer / own:.1f} times as long")
    print(f"Ten copies of it: {larger:.2f} s, which is {larger / own:.1f} times as long")


main()
