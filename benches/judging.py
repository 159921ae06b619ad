"""Compares a full check of a fix, with its base cached, against one run of the same suite with no base.

Usage: judging.py REPROVE [ROUNDS]
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TESTS = """import pytest
from calc import double

@pytest.mark.parametrize("n", range(100))
def test_double(n):
    assert sum(double(each) for each in range(n, 100_000)) == 2 * sum(range(n, 100_000))
"""
GIT = "git init -qb main && git add -A && git -c user.name=bench -c user.email=bench@example.invalid commit -qm base"


def check(reprove: str, folder: Path) -> tuple[float, int]:
    """The time taken, and how many sandboxes ran."""
    started = time.perf_counter()
    command = [reprove, "check", "--json", "--workspace", str(folder), "--command", "python -m pytest -q"]
    report = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    runs = report["verification"]["results"][0]["runs"]
    return time.perf_counter() - started, sum(not run["cached"] for run in runs)


def main(reprove: str, rounds: int) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        folders = {name: Path(scratch, name) for name in ("no base", "cached base")}
        for folder in folders.values():
            folder.mkdir()
            (folder / "test_calc.py").write_text(TESTS)
            (folder / "calc.py").write_text("def double(n):\n    return n + 2\n")
        subprocess.run(GIT, shell=True, check=True, cwd=folders["cached base"])
        for folder in folders.values():
            (folder / "calc.py").write_text("def double(n):\n    return n * 2\n")
            check(reprove, folder)
        samples = [[check(reprove, folder) for folder in folders.values()] for _ in range(rounds)]
    medians = [statistics.median(row[column][0] for row in samples) for column in (0, 1)]
    for name, median in zip(folders, medians, strict=True):
        print(f"{name:<12}median {1000 * median:5.0f} ms")
    sandboxes = max(row[1][1] for row in samples)
    print(f"ratio {medians[1] / medians[0]:.2f} over {rounds} rounds; with the base cached, the suite ran {sandboxes}x")
    return 0 if sandboxes == 1 else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 10))
