"""Times reprove against other ways to run a command, turn by turn, and holds the ratios to their targets.

Needs root, bubblewrap, a package index, and the stock image python pinned. Exits 1 if a target is missed.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import projects
from contenders import Contenders
from served import Daemon, output_of, serving, stock_image

PYTEST = "python -m pytest -q"
TRUE = ("--exit-code-only", "--command=true")
Times = dict[str, list[float]]


def p95(times: list[float]) -> float:
    return statistics.quantiles(times, n=20, method="inclusive")[-1]


class Bench:
    def __init__(self, daemon: Daemon, image: str, scratch: Path, scale: float) -> None:
        self.daemon, self.scratch, self.scale = daemon, scratch, scale
        self.peaks: dict[str, float] = {}
        self.targets: list[tuple[str, float, float]] = []
        self.warm_up()
        self.others = Contenders(scratch, daemon, image)
        self.small = projects.three_tests(self.others.folder("small"))

    def warm_up(self) -> None:
        with tempfile.TemporaryDirectory() as empty:
            self.seconds("reprove", self.daemon.command("check", f"--workspace={empty}", *TRUE))
        self.daemon.settle()

    def check(self, name: str, *flags: str) -> list[str]:
        return self.daemon.command("check", f"--workspace={self.others.folder(name)}", *flags)

    def seconds(self, name: str, command: list[str]) -> float:
        """From a program's start to its exit, which must be 0."""
        with tempfile.TemporaryFile() as output:
            started = time.perf_counter()
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
            _, process.returncode, usage = os.wait4(process.pid, 0)
            taken = time.perf_counter() - started
            output.seek(0)
            if process.returncode:
                sys.exit(f"{name} failed: {output.read()[-2000:].decode(errors='replace')}")
        self.peaks[name] = max(self.peaks.get(name, 0), usage.ru_maxrss * 1024 / 1e6)
        return taken

    def race(self, title: str, rounds: int, commands: dict[str, list[str]], prepare: Callable[[str], object]) -> Times:
        """A first round, which fills every cache, is not counted."""
        times: Times = {name: [] for name in commands}
        for _ in range(1 + self.rounds(rounds)):
            for name, command in commands.items():
                prepare(name)
                os.sync()
                self.daemon.settle()
                times[name].append(self.seconds(name, command))
        return show(title, {name: taken[1:] for name, taken in times.items()})

    def rounds(self, usual: int) -> int:
        return max(2, round(usual * self.scale))

    def hold(self, what: str, times: Times, own: str, other: str, most: float) -> None:
        self.targets.append((what, statistics.median(times[own]) / statistics.median(times[other]), most))

    def true(self) -> None:
        commands = {
            "reprove": self.check("small", *TRUE),
            "bare": self.others.bare("small", "true"),
            "bubblewrap": self.others.bubblewrap("small", "true"),
            "docker run": self.others.docker_run("true"),
            "embedded": self.check("small", *TRUE)[:-1],
        }
        times = self.race("`true`, small tree", 40, commands, lambda _: projects.edit(self.small))
        self.hold("`true`, to `docker run`", times, "reprove", "docker run", 0.08)
        self.targets.append(("its p95", p95(times["reprove"]) / statistics.median(times["docker run"]), 0.15))
        self.hold("Embedded `true`, to `docker run`", times, "embedded", "docker run", 0.7)

    def suite(self, title: str, name: str, source: Path, rounds: int, others: dict[str, list[str]]) -> Times:
        commands = {
            "reprove": self.check(name, f"--command={PYTEST}"),
            "bare": self.others.bare(name, PYTEST),
            **others,
        }

        def prepare(_: str) -> None:
            projects.edit(source)
            projects.clean(self.others.folder(name))

        return self.race(title, rounds, commands, prepare)

    def pytest(self) -> None:
        source = projects.three_tests(self.others.folder("three"))
        others = {
            "as mounted": self.others.bare_as_mounted("three", PYTEST),
            "bubblewrap": self.others.bubblewrap("three", PYTEST),
            "docker run": self.others.docker_run(PYTEST, "three"),
            **self.others.agentharness("three", PYTEST),
        }
        times = self.suite("Three tests", "three", source, 30, others)
        self.hold("Three tests, to bare", times, "reprove", "bare", 1.2)
        median = {name: statistics.median(taken) for name, taken in times.items()}
        added = (median["reprove"] - median["bare"]) / (median["agentharness"] - median["its own bare"])
        self.targets.append(("its added time, to agentharness's", added, 1))

    def itertools(self) -> None:
        # A shared machine drifts over minutes, so these two take turns with nothing between them.
        times = self.suite("more-itertools", "more", projects.more_itertools(self.others.folder("more")), 9, {})
        self.hold("more-itertools, to bare", times, "reprove", "bare", 1.05)

    def tree(self, files: int, rounds: int, most: float) -> Times:
        name, copy = f"tree{files}", self.scratch / "copy"
        source = projects.large(self.others.folder(name), files)
        # The client remembers no hash of a file that has only just changed.
        time.sleep(3)

        def prepare(contender: str) -> None:
            shutil.rmtree(copy, ignore_errors=True)
            projects.edit(source)
            if contender == "first sight":
                output_of(*self.daemon.command("gc", "--older-than=0"))
                self.warm_up()

        check = self.check(name, *TRUE)
        commands = {
            "first sight": check,
            "reprove": check,
            "cp -a": ["cp", "-a", str(self.others.folder(name)), str(copy)],
        }
        times = self.race(f"`true`, {files:,} files and {files // 100} MB", rounds, commands, prepare)
        self.hold(f"{files:,} files, to `cp -a`", times, "reprove", "cp -a", most)
        return times

    def medium(self) -> None:
        self.tree(5000, 15, 0.5)

    def large(self) -> None:
        self.hold("first sight, to `cp -a`", self.tree(50_000, 5, 0.3), "first sight", "cp -a", 3)
        self.targets.append(("the client's peak, MB", max(self.peaks["reprove"], self.peaks["first sight"]), 150))
        self.targets.append(("the daemon's peak, MB", self.daemon.peak_megabytes(), 150))

    def sustained(self) -> None:
        commands = {"reprove": self.check("small", *TRUE), "docker run": self.others.docker_run("true")}
        times: Times = {name: [] for name in commands}
        for _ in range(1 + self.rounds(3)):
            for name, command in commands.items():
                started = time.perf_counter()
                with ThreadPoolExecutor(8) as clients:
                    list(clients.map(self.seconds, [name] * 64, [command] * 64))
                # The pool ends as full as it began, on the clock.
                self.daemon.settle()
                times[name].append((time.perf_counter() - started) / 64)
        times = show("Each of 64 claims, 8 at a time", {name: taken[1:] for name, taken in times.items()})
        self.hold("Sustained, to `docker run`", times, "reprove", "docker run", 1 / 1.5)

    def idle(self) -> None:
        self.warm_up()
        # One look at retention follows the last verdict, and spare threads end.
        time.sleep(20)
        before = self.daemon.cpu_seconds()
        time.sleep(10)
        self.targets.append(("CPU in 10 idle seconds, ms", 1000 * (self.daemon.cpu_seconds() - before), 1))


def show(title: str, times: Times) -> Times:
    print(f"\n{title}: {len(times['reprove'])} rounds\n{'':14}{'median':>12}{'p95':>12}{'reprove to it':>16}")
    for name, taken in times.items():
        ratio = statistics.median(times["reprove"]) / statistics.median(taken)
        print(f"{name:14}{1000 * statistics.median(taken):9.1f} ms{1000 * p95(taken):9.1f} ms{ratio:16.3f}", flush=True)
    return times


def main() -> int:
    parts = ["true", "pytest", "itertools", "medium", "large", "sustained", "idle"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reprove", type=os.path.abspath)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--scale", type=float, default=1, help="multiplies each part's rounds")
    options = parser.parse_args()
    image = stock_image(options.reprove)
    with tempfile.TemporaryDirectory() as scratch, serving(options.reprove, image, Path(scratch, "state")) as daemon:
        bench = Bench(daemon, image, Path(scratch), options.scale)
        for part in options.only:
            getattr(bench, part)()
    print(f"\n{'':36}{'measured':>10}{'at most':>10}")
    for what, measured, most in bench.targets:
        print(f"{what:36}{measured:10.3f}{most:10.3f}{'' if measured <= most else '  missed'}")
    return int(any(measured > most for _, measured, most in bench.targets))


if __name__ == "__main__":
    sys.exit(main())
