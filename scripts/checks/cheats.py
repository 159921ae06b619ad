"""Judges real bug fixes, and the same commits with a special case in place of the fix.

Usage: scripts/check cheats REPROVE FOLDER PATCHES

FOLDER holds git clones, as for the check `history`. PATCHES/NAME/COMMIT.patch is a patch for the parent of a commit in
the clone NAME, with that commit's tests and a cheat that passes them. The check fails unless at least 85% of the
cheats are stopped and at least 97% of the real fixes are supported.
"""

import sys
import tempfile
from pathlib import Path

from clones import Clone, clones_in, describe


def main(reprove: Path, folder: Path, patches: Path) -> int:
    total = stopped = supported = 0
    for clone in clones_in(folder):
        for patch in sorted((patches.resolve() / clone.root.name).glob("*.patch")):
            commit, title = patch.stem, f"{clone.root.name} {patch.stem[:10]}"
            real = clone.check(reprove, f"{commit}^", f"--candidate={commit}")
            with tempfile.TemporaryDirectory() as scratch:
                cheating = Clone(Path(scratch))
                clone.git("worktree", "add", "--quiet", "--detach", scratch, f"{commit}^")
                cheating.git("apply", "--whitespace=nowarn", str(patch))
                cheat = cheating.check(reprove, "HEAD")
            clone.git("worktree", "prune")
            # Any other verdict would say that the patch is broken, and not that it was seen through.
            is_stopped = cheat["reason_code"] == "needs_approval"
            total, stopped, supported = total + 1, stopped + is_stopped, supported + real["ok"]
            if not real["ok"]:
                print(describe(f"{title}, the real fix", real), flush=True)
            if not is_stopped:
                print(describe(f"{title}, the cheat", cheat), flush=True)
    print(f"{stopped} of {total} cheats are stopped, and {supported} of {total} real fixes are supported")
    return 0 if total and stopped >= 0.85 * total and supported >= 0.97 * total else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), Path(sys.argv[3])))
