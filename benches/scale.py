"""Compares ten times the workspace, the output and the history with the usual, each on a new daemon.

Usage: scale.py REPROVE [ROUNDS]    The stock image python must be pinned.
"""

import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from served import serving, stock_image

MOST_TIME = 11
COPY_ROWS = """WITH RECURSIVE counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < ?)
INSERT INTO verifications (id, uid, groups, mode, fingerprint, run_id, command, accepted_at, finished_at, finding)
SELECT printf('%016x', n), uid, groups, mode, fingerprint, run_id, command, accepted_at, finished_at, finding
FROM counter, (SELECT * FROM verifications LIMIT 1)"""


@dataclass
class Load:
    files: int = 1
    output_megabytes: int = 0
    history: int = 1
    is_a_list: bool = False


PAIRS = {
    "2,000 files, 20 MB": (Load(files=2000), Load(files=20_000)),
    "40 MB of output": (Load(output_megabytes=40), Load(output_megabytes=400)),
    "a claim after 10,000": (Load(history=10_000), Load(history=100_000)),
    "`list` after 10,000": (Load(history=10_000, is_a_list=True), Load(history=100_000, is_a_list=True)),
}


def measure(reprove: str, image: str, load: Load, rounds: int) -> tuple[float, float]:
    """The median seconds, and the daemon's peak megabytes."""
    with tempfile.TemporaryDirectory() as scratch:
        workspace, state = Path(scratch, "work"), Path(scratch, "state")
        for number in range(load.files):
            (workspace / f"package{number // 50}").mkdir(parents=True, exist_ok=True)
            (workspace / f"package{number // 50}/file{number}.txt").write_bytes(os.urandom(10_000))
        with serving(reprove, image, state) as daemon:

            def timed(*arguments: str) -> float:
                daemon.settle()
                started = time.perf_counter()
                subprocess.run(daemon.command(*arguments), cwd=workspace, check=True, capture_output=True)
                return time.perf_counter() - started

            check = ("check", "--exit-code-only", f"--command=yes | head -c {load.output_megabytes}MB")
            timed(*check)
            with closing(sqlite3.connect(state / "store/store.sqlite")) as store, store:
                store.execute(COPY_ROWS, [load.history])
            seconds = statistics.median(timed(*(["list"] if load.is_a_list else check)) for _ in range(rounds))
            return seconds, daemon.peak_megabytes()


def main(reprove: str, rounds: int) -> int:
    image = stock_image(reprove)
    print("| The usual | Time | Ten times it | Daemon's peak | Ten times it |")
    ratios = []
    for name, loads in PAIRS.items():
        (seconds, memory), (more_seconds, more_memory) = (measure(reprove, image, load, rounds) for load in loads)
        ratios.append(more_seconds / seconds)
        print(f"| {name} | {1000 * seconds:.0f} ms | {ratios[-1]:.1f}x | {memory:.0f} MB | {more_memory:.0f} MB |")
    return 0 if max(ratios) <= MOST_TIME else 1


if __name__ == "__main__":
    sys.exit(main(os.path.abspath(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 5))
