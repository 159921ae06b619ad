"""The other ways to run a command, each as an argument list."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from served import Daemon, output_of

PEER = "agentharness-verifier==0.1.0"


class Contenders:
    def __init__(self, scratch: Path, daemon: Daemon, image: str) -> None:
        """The daemon must have a sandbox waiting. It is inspected, so that `docker run` cannot drift from it."""
        self._scratch, self._root, self._peer = scratch, scratch / "root", scratch / "peer/bin"
        instance = f"{(daemon.state / 'uids/instance').readlink()}-{(daemon.state / 'uids').stat().st_ino:x}"
        waiting = output_of("docker", "ps", "--quiet", f"--filter=label=reprove.instance={instance}").split()[0]
        self._sandbox: Any = json.loads(output_of("docker", "inspect", waiting))[0]
        (self._root / "workspace").mkdir(parents=True)
        # It ends when this process closes its input.
        self._image, shared = image, f"--volume={self._root}/workspace:/workspace"
        command = ["docker", "run", "--rm", "-i", "--network=none", shared, image, "sh", "-c", "hostname; cat"]
        self._mounted = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        source = next(iter(self._mounted.stdout or ())).strip()
        self._mounted_root = f"/proc/{output_of('docker', 'inspect', '--format={{.State.Pid}}', source).strip()}/root"
        subprocess.run(f"docker export {source} | tar -x", shell=True, check=True, cwd=self._root)
        # pytest opens it, and the export has only a plain file there.
        output_of("cp", "-a", "--remove-destination", "/dev/null", self._root / "dev")

    def folder(self, name: str) -> Path:
        """A place for a project that every contender can reach."""
        return self._root / "workspace" / name

    def bare(self, name: str, command: str) -> list[str]:
        return ["unshare", f"--root={self._root}", f"--wd=/workspace/{name}", *self._shell(command)]

    def bare_as_mounted(self, name: str, command: str) -> list[str]:
        """Through the engine's storage driver, which shows what that alone costs."""
        return ["unshare", f"--root={self._mounted_root}", f"--wd=/workspace/{name}", *self._shell(command)]

    def bubblewrap(self, name: str, command: str) -> list[str]:
        mounts = ["--ro-bind", str(self._root), "/", "--bind", str(self.folder(name)), "/workspace"]
        mounts += ["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]
        return ["bwrap", "--unshare-all", *mounts, "--chdir", "/workspace", *self._shell(command)]

    def _shell(self, command: str) -> list[str]:
        return ["/usr/bin/env", "-i", *self._sandbox["Config"]["Env"], "LANG=C.UTF-8", "/bin/sh", "-c", command]

    def docker_run(self, command: str, name: str | None = None) -> list[str]:
        host, profile = self._sandbox["HostConfig"], self._scratch / "seccomp.json"
        profile.write_text(next(option for option in host["SecurityOpt"] if option.startswith("seccomp="))[8:])
        flags = [
            "--network=none",
            "--read-only",
            "--cap-drop=ALL",
            "--cgroupns=private",
            "--log-driver=none",
            "--security-opt=no-new-privileges",
            f"--security-opt=seccomp={profile}",
            f"--user={self._sandbox['Config']['Labels']['reprove.uid']}",
            f"--memory={host['Memory']}",
            f"--memory-swap={host['MemorySwap']}",
            f"--pids-limit={host['PidsLimit']}",
            f"--cpu-quota={host['CpuQuota']}",
            *(f"--tmpfs={point}:{options}" for point, options in host["Tmpfs"].items()),
            *([f"--volume={self.folder(name)}:/mnt:ro", "--workdir=/mnt"] if name else []),
        ]
        return ["docker", "run", "--rm", *flags, "--entrypoint=/bin/sh", self._image, "-c", command]

    def agentharness(self, name: str, command: str) -> dict[str, list[str]]:
        """It runs its own, slower pytest, so it comes with a bare run of its own."""
        if not self._peer.exists():
            output_of(sys.executable, "-m", "venv", self._peer.parent)
            output_of(self._peer / "pip", "install", "--quiet", "--disable-pip-version-check", PEER)
        run, claims = self._scratch / f"{name}-run.json", self._scratch / f"{name}-claims.json"
        recorded = {"commands": [{"cmd": command, "exit_code": 0}]}
        run.write_text(json.dumps({"run_id": "a", "workspace": str(self.folder(name)), "artifacts": recorded}))
        claim = {"id": "a", "type": "tests_executed", "statement": "s", "expected": {"required_commands": [command]}}
        claims.write_text(json.dumps({"run_id": "a", "claims": [claim]}))
        return {
            "agentharness": [f"{self._peer}/agentharness", "verify-run", f"--run={run}", f"--claims={claims}"],
            "its own bare": ["env", f"--chdir={self.folder(name)}", f"{self._peer}/python", *command.split()[1:]],
        }
