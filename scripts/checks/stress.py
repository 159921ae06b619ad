"""Sends claims from many clients while the daemon is killed and its engine restarted.

Usage: scripts/check stress REPROVE [--claims 1000] [--clients 64] [--kills 20] [--restarts 2]

The clients belong to four users. The engine is one that this check starts, in a network namespace of its own. Needs
root, and the stock image python pinned.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

UIDS = (54_401, 54_402, 54_403, 54_404)
MOST_MEGABYTES = 150
# The last third of the run may use this much more memory than the first.
MOST_GROWTH = 1.3
TEST = """import unittest

class Sum(unittest.TestCase):
    def test_sum(self):
        self.assertEqual({0} + 1, {1})
"""


def output_of(*command: str | Path, **options: Any) -> str:
    return str(subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout).strip()


def until(what: str, holds: Callable[[], object], seconds: int = 120) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            sys.exit(f"stress: never happened: {what}")
        time.sleep(0.1)


class Host:
    """An engine and a daemon, and all their files."""

    def __init__(self, root: Path, reprove: Path) -> None:
        self.root, self.reprove = root, Path(shutil.copy(reprove, root))
        self.docker = ["docker", f"--host=unix://{root}/engine.sock"]
        self.log = (root / "log").open("a")
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        root.chmod(0o755)
        (root / "daemon.json").write_text("{}")
        (root / "config.toml").write_text("socket_mode = 0o666\npool.idle_seconds = 15\n")
        for uid in (0, *UIDS):
            (root / str(uid)).mkdir()
            os.chown(root / str(uid), uid, uid)

    def start_engine(self) -> None:
        root, driver = self.root, output_of("docker", "info", "--format={{.Driver}}")
        flags = [f"--config-file={root}/daemon.json", self.docker[1], f"--pidfile={root}/pid", "--bridge=none"]
        flags += [f"--data-root={root}/data", f"--exec-root={root}/run", f"--containerd-namespace=stress-{os.getpid()}"]
        flags += [f"--storage-driver={driver}", "--iptables=false", "--ip-forward=false", "--ip-masq=false"]
        self.processes["engine"] = subprocess.Popen(["unshare", "--net", "dockerd", *flags], stderr=self.log)
        until("the engine answers", lambda: not subprocess.run([*self.docker, "info"], capture_output=True).returncode)

    def start_daemon(self) -> None:
        command = [str(self.reprove), "serve", f"--config={self.root}/config.toml"]
        variables = {"DOCKER_HOST": self.docker[1].removeprefix("--host="), "REPROVE_STATE_DIR": f"{self.root}/state"}
        self.processes["daemon"] = subprocess.Popen(command, env=self.variables(0) | variables, stderr=self.log)
        until("the daemon answers", lambda: self.ask(0, "list")["ok"])

    def stop(self, name: str, *, kill: bool = False) -> None:
        if process := self.processes.pop(name, None):
            process.kill() if kill else process.terminate()
            process.wait()

    def variables(self, uid: int) -> dict[str, str]:
        return {"HOME": f"{self.root}/{uid}", "REPROVE_SOCKET": f"{self.root}/reprove.sock"}

    def ask(self, uid: int, *arguments: str) -> Any:
        command, variables = [str(self.reprove), *arguments, "--json"], self.variables(uid)
        done = subprocess.run(command, env=variables, user=uid, group=uid, extra_groups=[], capture_output=True)
        return json.loads(done.stdout)

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.processes['daemon'].pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    def leftovers(self) -> list[str]:
        state = self.root / "state"
        files = [*state.glob("store/uploads/*"), *state.rglob(".tmp*")]
        return output_of(*self.docker, "ps", "--all", "--quiet").split() + [str(path) for path in files]


def claim(host: Host, number: int) -> tuple[str, str]:
    """Asks until the daemon acknowledges, and never again. Returns the id and the verdict."""
    uid, is_true = UIDS[number // 2 % len(UIDS)], number % 2 == 0
    workspace = host.root / "claims" / str(number)
    workspace.mkdir(parents=True)
    (workspace / "test_sum.py").write_text(TEST.format(number, number + is_true))
    arguments = ["check", f"--workspace={workspace}", "--command=python -m unittest", f"--idempotency-key={number}"]
    arguments += ["--detach"] if number % 3 == 0 else []
    while not (identifier := (answer := host.ask(uid, *arguments))["verification_id"]):
        time.sleep(0.5)
    while answer["reason_code"] in ("pending", "no_daemon") or answer.get("verification_id") is None:
        if answer["reason_code"] == "not_found":
            break
        time.sleep(0.5)
        answer = host.ask(uid, "show", identifier, "--wait")
    return identifier, answer["verdict"]


def disturb(host: Host, claims: list[Future[tuple[str, str]]], kills: int, restarts: int) -> list[float]:
    """Spreads the faults over the run. Returns the peak memory of each daemon."""
    faults = [(len(claims) * (each + 1) // (kills + 1), "daemon") for each in range(kills)]
    faults += [(len(claims) * (2 * each + 1) // (2 * restarts + 1), "engine") for each in range(restarts)]
    peaks, chance = [], random.Random(1)
    for due, name in [*sorted(faults), (len(claims), "end")]:
        while (done := sum(each.done() for each in claims)) < due:
            until("another claim ends", lambda: sum(each.done() for each in claims) > done, 300)  # noqa: B023
        time.sleep(chance.random())
        if name == "engine":
            host.stop("engine")
            host.start_engine()
            continue
        peaks.append(host.peak_megabytes())
        if name == "daemon":
            host.stop("daemon", kill=True)
            host.start_daemon()
    return peaks


def stress(host: Host, options: argparse.Namespace) -> list[str]:
    pins = json.loads(output_of(host.reprove, "image", "list", "--json"))["images"]
    image = next(pin["id"] for pin in pins if pin["name"] == "python")
    host.start_engine()
    output_of("bash", "-o", "pipefail", "-c", f"docker save {image} | {' '.join(host.docker)} load")
    host.start_daemon()
    if not (pinned := host.ask(0, "image", "pin", "python", image))["ok"]:
        return [pinned["reason"]]

    started, clients = time.monotonic(), ThreadPoolExecutor(options.clients)
    claims = [clients.submit(claim, host, number) for number in range(options.claims)]
    peaks = disturb(host, claims, options.kills, options.restarts)
    heard = [each.result() for each in claims]
    right = [("supported", "unsupported")[number % 2] for number in range(len(claims))]
    kinds = Counter(
        "right" if verdict == expected else "wrong" if verdict in right[:2] else "undecided"
        for (_, verdict), expected in zip(heard, right, strict=True)
    )
    tickets = [ticket for uid in UIDS for ticket in host.ask(uid, "list", "--limit=1000")["verifications"]]
    stored = {(ticket["id"], ticket["verdict"]) for ticket in tickets if ticket["state"] == "finished"}
    third = max(len(peaks) // 3, 1)
    early, late = statistics.median(peaks[:third]), statistics.median(peaks[-third:])
    print(f"{len(claims)} claims in {time.monotonic() - started:.0f} s: {dict(kinds)}")
    print("reasons:", dict(Counter(ticket["reason_code"] for ticket in tickets)))
    print(f"{sum(ticket['starts'] > 1 for ticket in tickets)} were started again after a kill")
    print(f"the daemon's peak: {max(peaks):.0f} MB; {early:.0f} MB in the first third, {late:.0f} MB in the last")
    until("no container or scratch file is left", lambda: not host.leftovers(), 60)
    failed = {
        "an acknowledged request was lost, doubled or changed": stored != set(heard) or len(tickets) != len(claims),
        "a verdict was wrong": kinds["wrong"] > 0,
        "under 99% got their verdict": kinds["right"] < 0.99 * len(claims),
        "memory was too high, or grew": max(peaks) > MOST_MEGABYTES or late > MOST_GROWTH * early,
    }
    return [problem for problem, has_failed in failed.items() if has_failed]


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check stress")
    parser.add_argument("reprove", type=Path)
    for name, default in {"claims": 1000, "clients": 64, "kills": 20, "restarts": 2}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options, root = parser.parse_args(), Path(tempfile.mkdtemp(prefix="stress-"))
    host = Host(root, options.reprove)
    try:
        problems = stress(host, options)
    except (SystemExit, subprocess.CalledProcessError) as error:
        problems = [str(error)]
    finally:
        host.stop("daemon")
        host.stop("engine")
    if problems:
        print(*problems, f"The log and the state are in {root}", sep="\n", flush=True)
        # Clients may still be waiting for the daemon.
        os._exit(1)
    shutil.rmtree(root)
    return 0


if __name__ == "__main__":
    sys.exit(main())
