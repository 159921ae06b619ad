"""Times `env build` against each project's own install, with empty package caches, and what PostgreSQL adds to a run.

Usage: building.py REPROVE CLONE...

Each clone has a uv.lock or a package-lock.json, and runs on a stock image. It needs uv, npm and micromamba.
"""

import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "scripts/lib"))
from checking import use_a_copy_of_the_state

COMMIT = "git add -A && git -c user.name=bench -c user.email=bench@example.invalid commit -qm bench"
# By lock file: the project's own install, and a command that adds one package.
MANAGERS = {
    "uv.lock": ("uv sync", "echo six==1.16.0 > requirements.txt"),
    "package-lock.json": ("npm ci --ignore-scripts", "npm install --package-lock-only --ignore-scripts is-odd@0.1.0"),
}
CHECK = 'version = 1\n[checks.tests]\ncommand = "python -m unittest"\n'
TEST = "import unittest\nclass Test(unittest.TestCase):\n    def test(self): self.assertTrue(1)\n"


def timed(command: str, folder: Path, cache: Path) -> float:
    caches = {name: str(cache) for name in ("UV_CACHE_DIR", "PIP_CACHE_DIR", "npm_config_cache")}
    started = time.perf_counter()
    ended = subprocess.run(command, shell=True, cwd=folder, env=os.environ | caches, capture_output=True, text=True)
    if ended.returncode:
        sys.exit(f"`{command}` failed: {ended.stdout}{ended.stderr}")
    return time.perf_counter() - started


def own_downloads() -> Path:
    return Path(os.environ["REPROVE_STATE_DIR"], "downloads")


def kilobytes_in(cache: Path) -> int:
    """What npm keeps of its downloads, and what reprove keeps itself."""
    files = [*cache.glob("_cacache/**/*"), *own_downloads().glob("*")]
    return sum(file.stat().st_size for file in files if file.is_file()) // 1000


def compare(reprove: Path, clone: Path, scratch: Path) -> bool:
    own, ours, cache = scratch / "own", scratch / "ours", scratch / "cache"
    shutil.rmtree(own_downloads(), ignore_errors=True)
    timed(f"git clone -q '{clone}' own && git clone -q '{clone}' ours", scratch, cache)
    install, add = next(commands for lock, commands in MANAGERS.items() if (clone / lock).exists())
    theirs = timed(install, own, scratch / "own-cache")
    build = f"'{reprove}' env build --base HEAD --rebuild"
    seconds, first = timed(build, ours, cache), kilobytes_in(cache)
    timed(f"{add} && {COMMIT}", ours, scratch / "own-cache")
    timed(build, ours, cache)
    goal = 3 * theirs + 10
    print(f"{clone.name}: env build {seconds:.1f} s, `{install}` {theirs:.1f} s, goal {goal:.1f} s")
    print(f"{clone.name}: downloaded {first:,} kB, and {kilobytes_in(cache) - first:,} kB for one more package")
    return seconds <= goal


def with_postgresql(reprove: Path, scratch: Path) -> bool:
    projects = [scratch / "without", scratch / "with"]
    for folder, services in zip(projects, ["", '[services.db]\nkind = "postgres"\n'], strict=True):
        folder.mkdir()
        for name, text in [("reprove.toml", CHECK + services), ("test_it.py", TEST), ("requirements.txt", "")]:
            (folder / name).write_text(text)
        timed(f"git init -q && {COMMIT} && '{reprove}' env build --base HEAD", folder, scratch / "cache")
    rounds = [[timed(f"'{reprove}' check --base HEAD", each, scratch) for each in projects] for _ in range(7)]
    without, with_it = map(statistics.median, zip(*rounds, strict=True))
    print(f"PostgreSQL: a check takes {with_it:.2f} s with it and {without:.2f} s without, goal +1.5 s")
    return bool(with_it - without <= 1.5)


def main(reprove: Path, clones: list[Path]) -> int:
    met = []
    for clone in clones:
        with tempfile.TemporaryDirectory() as scratch:
            met.append(compare(reprove, clone, Path(scratch)))
    with tempfile.TemporaryDirectory() as scratch:
        met.append(with_postgresql(reprove, Path(scratch)))
    return 0 if all(met) else 1


if __name__ == "__main__":
    binary, *folders = (Path(each).resolve() for each in sys.argv[1:])
    with tempfile.TemporaryDirectory() as home, contextlib.chdir(home):
        use_a_copy_of_the_state()
        sys.exit(main(binary, folders))
