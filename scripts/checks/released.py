"""Opens what an earlier release stored, and expects the verdicts that it recorded.

Usage: scripts/check released REPROVE FOLDER...

A folder has `state/`, signed `bundles/` with their `key.pub`, and `verdicts.tsv`: a name, an id, a verdict and a reason
code on each line.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any


def check(reprove: Path, release: Path, scratch: Path) -> list[str]:
    """Returns what is wrong."""
    shutil.copytree(release / "state", scratch / "state")
    own = {"REPROVE_STATE_DIR": str(scratch / "state"), "XDG_CONFIG_HOME": str(scratch)}
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("REPROVE_")}

    def ask(*arguments: str | Path) -> Any:
        done = subprocess.run([reprove, *arguments, "--json"], env=inherited | own, capture_output=True, check=False)
        return json.loads(done.stdout)

    ask("key", "new", "--out", scratch / "key")
    listed = {row["id"]: row for row in ask("list")["verifications"]}
    problems = []
    for line in (release / "verdicts.tsv").read_text().splitlines():
        name, stored, *recorded = line.split("\t")
        bundle, exported = release / "bundles" / f"{name}.json", scratch / f"{name}.json"
        ask("bundle", "export", stored, "--out", exported, "--sign-key", scratch / "key")
        answers = {
            "list": listed.get(stored, {}),
            "show": ask("show", stored),
            "its bundle": ask("bundle", "verify", bundle, "--pubkey", release / "bundles" / "key.pub"),
            "a new bundle": ask("bundle", "verify", exported, "--pubkey", scratch / "key.pub"),
        }
        for way, answer in answers.items():
            if [answer.get("verdict"), answer.get("reason_code")] != recorded:
                problems.append(f"{name}, by {way}: {answer.get('reason_code')}: {answer.get('reason')}")
        if ask("bundle", "render", bundle, "--html", scratch / "page.html").get("bundle_verdict") != recorded[0]:
            problems.append(f"{name} is not rendered")
        if not ask("logs", stored)["ok"]:
            problems.append(f"{name} has no logs")
    if not ask("image", "list").get("images"):
        problems.append("the pins are not listed")
    return problems


def main() -> None:
    reprove, *releases = (Path(argument).resolve() for argument in sys.argv[1:])
    for release in releases:
        with tempfile.TemporaryDirectory() as scratch:
            if problems := check(reprove, release, Path(scratch)):
                sys.exit("\n".join([f"What {release.name} stored does not open as it was:", *problems]))
        print(f"{release.name}: every stored verification and bundle has its recorded verdict")


if __name__ == "__main__":
    main()
