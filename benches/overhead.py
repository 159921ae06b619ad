"""Compares an embedded check of `true` with `docker run --rm` under the same hardening, turn by turn.

Usage: overhead.py REPROVE [ROUNDS]
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

TARGET = 0.9


def output_of(command: list[str]) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def live_sandbox(check: list[str]) -> Any:
    """Inspects a real sandbox, so that the comparison cannot drift from what reprove asks for."""
    listing = ["docker", "ps", "--quiet", "--filter", "label=reprove.instance"]
    others = set(output_of(listing).split())
    with subprocess.Popen([*check, "sleep 2"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as running:
        while running.poll() is None:
            for container in set(output_of(listing).split()) - others:
                return json.loads(output_of(["docker", "inspect", container]))[0]
    sys.exit("no sandbox started; run `reprove doctor`")


def hardened_docker_run(sandbox: Any, scratch: Path) -> list[str]:
    host = sandbox["HostConfig"]
    profile = scratch / "seccomp.json"
    profile.write_text(next(option for option in host["SecurityOpt"] if option.startswith("seccomp="))[8:])
    flags = [
        "--network=none",
        "--read-only",
        "--cap-drop=ALL",
        "--cgroupns=private",
        "--log-driver=none",
        "--security-opt=no-new-privileges",
        f"--security-opt=seccomp={profile}",
        f"--user={sandbox['Config']['Labels']['reprove.uid']}",
        f"--memory={host['Memory']}",
        f"--memory-swap={host['MemorySwap']}",
        f"--pids-limit={host['PidsLimit']}",
        f"--cpu-quota={host['CpuQuota']}",
        *(f"--tmpfs={point}:{options}" for point, options in host["Tmpfs"].items()),
    ]
    return ["docker", "run", "--rm", *flags, "--entrypoint=true", sandbox["Image"]]


def main(reprove: str, rounds: int) -> int:
    with tempfile.TemporaryDirectory() as folder:
        workspace = Path(folder, "workspace")
        workspace.mkdir()
        (workspace / "file").write_text("text\n")
        check = [reprove, "check", "--workspace", str(workspace), "--exit-code-only", "--command"]
        commands = {"reprove": [*check, "true"], "docker run": hardened_docker_run(live_sandbox(check), Path(folder))}
        times: dict[str, list[float]] = {name: [] for name in commands}
        for _ in range(rounds):
            for name, command in commands.items():
                started = time.perf_counter()
                output_of(command)
                times[name].append(1000 * (time.perf_counter() - started))
    for name, taken in times.items():
        print(
            f"{name:<12}median {statistics.median(taken):4.0f} ms   p95 {statistics.quantiles(taken, n=20)[-1]:4.0f} ms"
        )
    ratio = statistics.median(times["reprove"]) / statistics.median(times["docker run"])
    print(f"ratio {ratio:.2f} over {rounds} rounds; the target is at most {TARGET}")
    return 0 if ratio <= TARGET else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 40))
