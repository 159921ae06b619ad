"""Compares our verdicts with recorded agentharness answers.

Usage: scripts/check peer-cases REPROVE CASES_FOLDER

Only the differences that docs/migration.md explains are allowed.
"""

import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from checking import CHECKOUT

MIGRATION_PAGE = CHECKOUT / "docs" / "migration.md"

# A row of the page, the reason code that it leads to, and the recorded claims that it covers.
DIFFERENCES = [
    ("Scope needs a base", "no_base", "scope no-ci case-sensitive no-braces nothing-declared"),
    ("Listed paths are normalised", "out_of_scope", "all-within negated-class dotdot-not-normalised"),
    ("Globs mean what they look like", "out_of_scope", "double-star-top-level folder-name"),
    ("A string is not a list", "bad_input", "string-not-list"),
    ("Paths stay in the workspace", "bad_input", "dir-outside outside-workspace path-outside"),
    ("Commands are always rerun", "tests_failed", "relaxed-false-green"),
    ("A test must pass", "not_run", "collect-only"),
    ("Logs are never read", "not_run", "green red empty one-error word-failed"),
    ("A time-out is undecided", "timed_out", "timeout-with-log"),
    ("The command runs as written", "missing_dependency", "uv-wrapper"),
    ("A missing package is not a failure", "missing_dependency", "missing-module"),
    ("An output must exist", "not_determinable", "absent-disk-check-off"),
    ("Schemas are JSON Schema", "schema_mismatch", "enum-ignored extra-keys-ignored required-without-type"),
    ("Schemas are JSON Schema", "schema_mismatch", "const-ignored bool-as-number"),
    ("Schemas are JSON Schema", "schema_matched", "null-type"),
]


def problems_of(recorded: dict[str, Any], report: dict[str, Any], explained: set[tuple[str, str]]) -> list[str]:
    if not recorded["report"]:
        return [] if report["verdict"] in ("invalid", "unsupported") else [f"a crash became {report['verdict']}"]
    problems = []
    for old, new in zip(recorded["results"], report["results"], strict=True):
        if new["status"] == old["status"] in ("supported", "passed") and old.get("note", "").startswith(
            ("Wrong", "Unfounded")
        ):
            problems.append(f"{old['id']}: a wrong accept is still supported")
        if new["status"] != old["status"] and (old["id"], new["reason_code"]) not in explained:
            problems.append(f"{old['id']}: {old['status']} became {new['status']} ({new['reason']})")
    return problems


def plan_problems(recorded: dict[str, Any], report: dict[str, Any]) -> list[str]:
    """Where the record notes a wrong answer, every step must succeed. A malformed plan must be refused."""
    notes = [own.get("note", "") for own in [recorded, *recorded.get("steps", [])]]
    if any(note.startswith("Wrong") for note in notes):
        return [] if report["ok"] else [f"it is still {report['verdict']}"]
    if not recorded["report"]:
        return [] if report["verdict"] == "invalid" else [f"a refusal became {report['verdict']}"]
    fields = recorded["steps"][0]["attempts"][0]
    steps = [
        {"id": step["step_id"], "ok": step["ok"], "winner": step["winner"]}
        | {"attempts": [{field: attempt[field] for field in fields} for attempt in step["attempts"]]}
        for step in report["steps"]
    ]
    return [] if (report["ok"], steps) == (recorded["ok"], recorded["steps"]) else [f"its steps became {steps}"]


def main(reprove: Path, cases: Path) -> int:
    page = MIGRATION_PAGE.read_text()
    explained = {(claim, code) for row, code, claims in DIFFERENCES if f"| {row} |" in page for claim in claims.split()}
    problems, same, total = [], 0, 0
    for expected in sorted(cases.glob("*/expected.json")):
        recorded = json.loads(expected.read_text())
        arguments = shlex.split(recorded["command"])[1:]
        with tempfile.TemporaryDirectory() as scratch:
            copy = shutil.copytree(expected.parent, Path(scratch, "case"))
            report = json.loads(subprocess.run([reprove, *arguments], cwd=copy, capture_output=True).stdout)
        found = (
            plan_problems(recorded, report) if arguments[0] == "run-plan" else problems_of(recorded, report, explained)
        )
        problems += [f"{expected.parent.name}: {problem}" for problem in found]
        pairs = list(zip(recorded.get("results", []), report.get("results", []), strict=False))
        same += sum(old["status"] == new["status"] for old, new in pairs)
        total += len(pairs)
    print(*problems, f"{same} of {total} claims keep their status; {len(problems)} problems", sep="\n")
    return 1 if problems or not total else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), Path(sys.argv[2])))
