"""The trees that are measured. Each is committed, so its claims have a base."""

import random
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from served import output_of

THREE_TESTS = "from calc import double\n" + "".join(
    f"\n\ndef test_{number}():\n    assert double({number}) == {2 * number}\n" for number in range(3)
)


def commit(folder: Path) -> None:
    """The repository is beside the tree, so that `cp -a` does not copy it."""
    (folder / ".gitignore").write_text("__pycache__/\n.pytest_cache/\n.agentharness/\n")
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0"]
    output_of(*git, "init", "--quiet", "--initial-branch=main", f"--separate-git-dir={folder}.git", folder)
    output_of(*git, "-c", "core.compression=0", "add", "--all", cwd=folder)
    output_of(*git, "commit", "--quiet", "--message=base", cwd=folder)


def three_tests(folder: Path) -> Path:
    """Like the others, returns a source file to edit."""
    folder.mkdir()
    (folder / "calc.py").write_text("def double(number):\n    return 2 * number\n")
    (folder / "test_calc.py").write_text(THREE_TESTS)
    commit(folder)
    return folder / "calc.py"


def more_itertools(folder: Path) -> Path:
    with tempfile.TemporaryDirectory() as scratch:
        download = ["download", "--quiet", "--disable-pip-version-check", "--no-deps", "--no-binary=more-itertools"]
        output_of(sys.executable, "-m", "pip", *download, f"--dest={scratch}", "more-itertools==10.8.0")
        with tarfile.open(next(Path(scratch).iterdir())) as source:
            source.extractall(scratch, filter="data")
        shutil.move(f"{scratch}/more_itertools-10.8.0", folder)
    commit(folder)
    return folder / "more_itertools/recipes.py"


def large(folder: Path, files: int) -> Path:
    """Python files of 10,000 bytes, all different, 50 to a folder."""
    chance = random.Random(1)
    for number in range(files):
        file = folder / f"area{number // 2500}/package{number // 50}/module{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        values = (chance.randbytes(37).hex() for _ in range(100))
        file.write_text("".join(f'def f{number:03}():\n    return "{value}"\n' for number, value in enumerate(values)))
    commit(folder)
    return file


def edit(file: Path) -> None:
    with file.open("a") as source:
        source.write("EDITED = True\n")


def clean(folder: Path) -> None:
    """Every contender starts from a fresh checkout, as reprove's run does."""
    output_of("git", "clean", "--quiet", "-fdX", cwd=folder)
