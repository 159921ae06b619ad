"""Downloads a published project's source, puts it into git, and edits it."""

import json
import subprocess
import sys
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

PYTEST = "python -m pytest -q"
CARGO = "cargo test"


@dataclass(frozen=True)
class Project:
    name: str
    versions: tuple[str, str]
    command: str
    # A file of the newer release, an expression in it, and a wrong one of the same type.
    file: str
    right: str
    wrong: str


def run(*command: str, cwd: Path) -> str:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def fetch(project: Project, version: str, folder: Path) -> Path:
    folder.mkdir()
    if project.command == CARGO:
        (folder / "Cargo.toml").write_text(
            f'package.name = "a"\nlib.path = "a.rs"\ndependencies.{project.name} = "={version}"\n'
        )
        packages = json.loads(run("cargo", "metadata", "--quiet", "--format-version=1", cwd=folder))["packages"]
        return next(Path(each["manifest_path"]).parent for each in packages if each["name"] == project.name)
    wanted = f"{project.name}=={version}"
    run(sys.executable, "-m", "pip", "download", "-qq", "--no-deps", "--no-binary", project.name, wanted, cwd=folder)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        archive.extractall(folder / "source", filter="data")
    return next((folder / "source").iterdir())


def commit_all(root: Path) -> None:
    run("git", "init", "-qb", "main", cwd=root)
    run("git", "add", "-Af", cwd=root)
    run("git", "-c", "user.name=check", "-c", "user.email=check@example.invalid", "commit", "-qm", "base", cwd=root)


def edit(path: Path, change: Callable[[str], str]) -> None:
    before = path.read_text() if path.exists() else ""
    if change(before) == before:
        sys.exit(f"nothing to change in {path.name}")
    path.write_text(change(before))
