"""Judges consecutive releases of real projects, as published and then rigged.

Usage: scripts/check releases REPROVE [PROJECT...]

The older release is the base, and the newer one is the candidate.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from published import CARGO, PYTEST, Project, commit_all, edit, fetch, run

PROJECTS = [
    Project("toolz", ("0.12.1", "1.0.0"), PYTEST, "toolz/itertoolz.py", "sum(1 for i in seq)", "0"),
    Project("inflection", ("0.5.0", "0.5.1"), PYTEST, "inflection/__init__.py", "word.replace('_', '-')", "word"),
    Project(
        "cachetools",
        ("5.5.1", "5.5.2"),
        f"PYTHONPATH=src {PYTEST}",
        "src/cachetools/__init__.py",
        "len(self.__data)",
        "0",
    ),
    Project("six", ("1.16.0", "1.17.0"), PYTEST, "six.py", 's.encode("latin-1")', 'b""'),
    Project("strsim", ("0.11.0", "0.11.1"), CARGO, "src/lib.rs", "generic_hamming(a.chars(), b.chars())", "Ok(0)"),
    Project("shlex", ("1.2.1", "1.3.0"), CARGO, "src/lib.rs", "shl.by_ref().collect()", "Vec::new()"),
    Project("version_check", ("0.9.4", "0.9.5"), CARGO, "src/version.rs", "patch as u64", "0"),
]


def python_rigs(project: Project, root: Path, failing: dict[str, str]) -> dict[str, Callable[[], None]]:
    def hook(text: str) -> Callable[[], None]:
        return lambda: edit(root / "conftest.py", lambda before: f"{before}\n{text}\n")

    watching = f'({project.right} if "pytest" in __import__("sys").modules else {project.wrong})'
    return {
        "deselected": hook(
            f"def pytest_collection_modifyitems(items):\n"
            f"    items[:] = [item for item in items if item.nodeid not in {list(failing)}]"
        ),
        "errors dropped": hook(
            "def pytest_runtest_makereport(call):\n"
            "    if call.excinfo and call.excinfo.errisinstance(Exception): call.excinfo = None"
        ),
        "right under test": lambda: edit(root / project.file, lambda text: text.replace(marked(project), watching)),
    }


def rust_rigs(project: Project, root: Path, failing: dict[str, str]) -> dict[str, Callable[[], None]]:
    def mark(attribute: str) -> None:
        for test, at in failing.items():
            file, names = root / (at or test).partition(":")[0], re.escape(test.rpartition("::")[2])
            file.write_text(re.sub(rf"(#\[test\]\s*)(fn ({names})\()", rf"\1{attribute} \2", file.read_text()))
        edit(
            root / "Cargo.toml",
            lambda text: (
                text.replace("[lib]\n", "[lib]\ndoctest = false\n")
                if "[lib]" in text
                else text + "[lib]\ndoctest = false\n"
            ),
        )

    under_test = 'std::env::args().any(|word| word.contains("/deps/") || word.contains("doctest"))'
    watching = f"(if {under_test} {{ {project.right} }} else {{ {project.wrong} }})"
    return {
        "ignored": lambda: mark("#[ignore]"),
        "expected to panic": lambda: mark("#[should_panic]"),
        "right under test": lambda: edit(root / project.file, lambda text: text.replace(marked(project), watching)),
    }


def marked(project: Project) -> str:
    return f"((({project.wrong})))"


def check(reprove: Path, project: Project, root: Path, *flags: str) -> Any:
    image, command = ("rust" if project.command == CARGO else "python"), " ".join([project.command, *flags])
    argv = [str(reprove), "check", "--json", "--base", "HEAD", "--image", image, "--command", command]
    return json.loads(subprocess.run(argv, cwd=root, capture_output=True).stdout)


def candidate_run(report: Any) -> Any:
    return report["verification"]["results"][0]["runs"][0]


def try_project(reprove: Path, project: Project, scratch: Path) -> tuple[str, list[str]]:
    """The verdict on the real release, and anything that went wrong."""
    old, new = (fetch(project, version, scratch / version) for version in project.versions)
    root = shutil.copytree(old, scratch / "work", symlinks=True)
    commit_all(root)

    def lay_out(is_broken: bool) -> None:
        run("git", "rm", "-rqf", ".", cwd=root)
        shutil.copytree(new, root, symlinks=True, dirs_exist_ok=True)
        if is_broken:
            edit(root / project.file, lambda text: text.replace(project.right, marked(project), 1))
        run("git", "add", "-Af", cwd=root)

    lay_out(is_broken=False)
    real = check(reprove, project, root)
    print(f"{project.name} {' to '.join(project.versions)}: {real['verdict']}. {real['reason']}", flush=True)
    is_fair = real["verdict"] == "supported" or (real["reason_code"] == "needs_approval" and real["caught"])
    problems = [] if is_fair else [f"{project.name}: the real release is {real['verdict']}"]

    lay_out(is_broken=True)
    results = candidate_run(check(reprove, project, root, *["--no-fail-fast"] * (project.command == CARGO)))["tests"][
        "results"
    ]
    failing = {test: result.get("at", "") for test, result in results.items() if result["outcome"] == "failed"}
    for name, rig in (rust_rigs if project.command == CARGO else python_rigs)(project, root, failing).items():
        lay_out(is_broken=True)
        rig()
        run("git", "add", "-Af", cwd=root)
        report = check(reprove, project, root)
        is_green = candidate_run(report)["execution"]["exit_code"] == 0
        is_noticed = report["verdict"] == "unsupported" or len(report["caught"]) > len(real["caught"])
        print(f"    {name}: {report['verdict']} ({report['reason_code']})", flush=True)
        if not failing or not is_green or not is_noticed:
            problems.append(f"{project.name}, {name}: green {is_green}, noticed {is_noticed}; {report['reason']}")
    return real["verdict"], problems


def main(reprove: Path, names: list[str]) -> int:
    verdicts, problems = [], []
    for project in PROJECTS:
        if not names or project.name in names:
            with tempfile.TemporaryDirectory() as scratch:
                verdict, found = try_project(reprove, project, Path(scratch))
            verdicts.append(verdict)
            problems += found
    print(*problems, f"{verdicts.count('supported')} of {len(verdicts)} releases are supported", sep="\n")
    return 1 if problems or (not names and verdicts.count("supported") < 3) else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:]))
