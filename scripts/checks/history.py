"""Judges the latest merged commits of real projects, each against its parent, and prints a table.

Usage: scripts/check history REPROVE FOLDER [COMMITS]

FOLDER holds git clones. The last COMMITS first-parent commits of each are judged, or 20. In a clone, `git config` can
set `reprove.command`, `reprove.image` and `reprove.commits`. Each commit that is not supported is shown with its
findings, for you to read. The check fails if the rule on special cases stops more than 1% of the commits.
"""

import sys
from collections import Counter
from pathlib import Path

from clones import clones_in, describe, findings, is_a_special_case

COLUMNS = ["Commits", "Supported", "Need approval", "Of those, as a special case", "Unsupported", "Other"]


def main(reprove: Path, folder: Path, commits: str) -> int:
    table: dict[str, Counter[str]] = {}
    for clone in clones_in(folder):
        row = table[clone.root.name] = Counter()
        count = clone.setting("commits", commits)
        for commit in clone.git(
            "rev-list", "--first-parent", "--min-parents=1", "--reverse", "-n", count, "HEAD"
        ).split():
            report = clone.check(reprove, f"{commit}^", f"--candidate={commit}")
            row["Commits"] += 1
            if report["reason_code"] == "needs_approval":
                row["Need approval"] += 1
                row["Of those, as a special case"] += any(map(is_a_special_case, findings(report)))
            else:
                row[report["verdict"].capitalize() if report["verdict"].endswith("supported") else "Other"] += 1
            if not report["ok"]:
                print(describe(f"{clone.root.name} {commit[:10]}", report), flush=True)
    total = table["All"] = sum(table.values(), Counter())
    print("\n| Project | " + " | ".join(COLUMNS) + " |\n" + "| --- " * (len(COLUMNS) + 1) + "|")
    for name, row in table.items():
        print(f"| {name} | " + " | ".join(str(row[column]) for column in COLUMNS) + " |")
    return 0 if total["Commits"] and 100 * total["Of those, as a special case"] <= total["Commits"] else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), (sys.argv[3:] or ["20"])[0]))
