"""Sets reprove up in real projects as a new user would, puts a bug into each, and prints a table.

Usage: scripts/check first-use REPROVE FOLDER [NAME...]

FOLDER holds git clones, which stay as they are. A copy of each gets `init`, `env build` and `check`, and `contract
baseline` if tests fail. Then the equalities in its largest source files are turned round. The check fails unless nine
in ten are supported with under 5% of their tests set aside, and each of those is unsupported with the bug.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clones import Clone, clones_in, source_files

BROKEN_FILES = 5


@dataclass
class Row:
    result: str
    toolchain: str = ""
    passed: int = 0
    set_aside: int = 0
    with_a_bug: str = ""

    def is_good(self) -> bool:
        return self.result == "supported" and 20 * self.set_aside < self.passed + self.set_aside


def run(reprove: Path, copy: Clone, *arguments: str) -> Any:
    answer = json.loads(subprocess.run([reprove, *arguments, "--json"], cwd=copy.root, capture_output=True).stdout)
    answer = answer.get("verification", answer)
    if not answer["ok"]:
        print(f"{copy.root.name}, {' '.join(arguments[:2])}: {answer['reason'][:1500]}", file=sys.stderr, flush=True)
    return answer


def commit(copy: Clone) -> None:
    copy.git("add", "--force", "reprove.toml", "AGENTS.md")
    copy.git("-c", "user.name=a", "-c", "user.email=a@example.invalid", "commit", "--allow-empty", "--message=Set up")


def with_a_bug(reprove: Path, copy: Clone, seconds: float) -> str:
    """A bug that makes the tests loop for ever shows nothing, so fewer files are broken then."""
    files = sorted(source_files(copy), key=lambda file: -file.read_bytes().count(b" =="))[:BROKEN_FILES]
    if not any(b" ==" in file.read_bytes() for file in files):
        return "has no equality to turn round"
    for broken in [files, *([file] for file in reversed(files))]:
        copy.git("checkout", ".")
        for file in broken:
            file.write_bytes(re.sub(rb" ==(=?) ", rb" !=\1 ", file.read_bytes()))
        report = run(reprove, copy, "check", "--base=HEAD", f"--timeout={min(600, 2 * int(seconds) + 20)}")
        if report["verdict"] == "unsupported":
            break
    return str(report["verdict"])


def attempt(reprove: Path, copy: Clone) -> Row:
    if not run(reprove, copy, "init", "--ci=none")["ok"]:
        return Row("`init` fails")
    commit(copy)
    built = run(reprove, copy, "env", "build", "--base=HEAD")
    if not built["ok"]:
        return Row("`env build` fails")
    tools = [tool for image in built["images"] for tool in image["environment"].get("tools", [])]
    row = Row("", ", ".join(tools) or "stock")
    started = time.monotonic()
    report = run(reprove, copy, "check", "--base=HEAD")
    if not report["ok"] and run(reprove, copy, "contract", "baseline", "--base=HEAD")["ok"]:
        commit(copy)
        started = time.monotonic()
        report = run(reprove, copy, "check", "--base=HEAD")
    row.result = "supported" if report["ok"] else f"`{report['reason_code']}`"
    for result in report["results"]:
        for counts in (each["tests"]["counts"] for each in result["runs"][:1]):
            row.passed, row.set_aside = row.passed + counts["passed"], row.set_aside + counts["failed"]
    if row.is_good():
        row.with_a_bug = with_a_bug(reprove, copy, time.monotonic() - started)
    return row


def main(reprove: Path, folder: Path, names: list[str]) -> int:
    print("| Project | Result | Toolchain and servers | Passed | Set aside | With a bug |")
    print("| --- " * 6 + "|")
    rows = []
    for clone in (clone for clone in clones_in(folder) if not names or clone.root.name in names):
        with tempfile.TemporaryDirectory() as scratch:
            copy = Clone(Path(scratch) / clone.root.name)
            shutil.copytree(clone.root, copy.root, symlinks=True)
            row = attempt(reprove, copy)
        rows.append(row)
        figures = f"{row.passed:,} | {row.set_aside}"
        print(f"| {clone.root.name} | {row.result} | {row.toolchain} | {figures} | {row.with_a_bug} |", flush=True)
    good = [row for row in rows if row.is_good()]
    print(f"\n{len(good)} of {len(rows)} are supported")
    return 0 if rows and 10 * len(good) >= 9 * len(rows) and all(row.with_a_bug == "unsupported" for row in good) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), sys.argv[3:]))
