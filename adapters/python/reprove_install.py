"""Installs the project in the current folder, and its members, as editable, so that tests import the code beside them.

With `prepare`, while the image is built, it also installs what that takes. It calls the build back end directly,
since pip would add seconds to every run.
"""

from __future__ import annotations

import configparser
import email
import importlib
import json
import os
import re
import site
import subprocess
import sys
import tempfile
import traceback
import zipfile
from importlib import metadata
from pathlib import Path
from typing import Any

from reprove_records import DETAIL_CHARACTERS, Orders, Session

if sys.version_info >= (3, 11):
    import tomllib
else:
    from pip._vendor import tomli as tomllib

ENVIRONMENT = Path("/var/tmp/.env")
BUILD_TOOLS = ENVIRONMENT / "build"
REQUIRED = ENVIRONMENT / "required.json"
WHEELS = Path("/var/tmp/.wheels")
PROJECT = Path.home() / ".project"
TAG = Path("/run/reprove/tag")
MANIFEST = Path("pyproject.toml")
DEFAULT_SYSTEM = {"requires": ["setuptools>=64", "wheel"], "build-backend": "setuptools.build_meta:__legacy__"}


def manifest() -> dict[str, Any]:
    return tomllib.loads(MANIFEST.read_text("utf-8-sig")) if MANIFEST.exists() else {}


def is_a_package() -> bool:
    settings = manifest()
    tools = settings.get("tool", {})
    if tools.get("poetry", {}).get("package-mode") is False or tools.get("uv", {}).get("package") is False:
        return False
    is_laid_out = Path("src").is_dir() or "setuptools" in tools or tools.get("uv", {}).get("package") is True
    return "build-system" in settings or Path("setup.py").exists() or ("project" in settings and is_laid_out)


def pip(*arguments: str) -> None:
    if subprocess.run([sys.executable, "-m", "pip", *arguments]).returncode:
        sys.exit(1)


def add_build_tools(requirements: list[str]) -> None:
    if requirements:
        pip("install", "--target", str(BUILD_TOOLS), "--upgrade", "--", *requirements)
        importlib.invalidate_caches()


def version() -> str:
    """What setuptools-scm would work out. The sandbox has none of the project's history."""
    if Path("PKG-INFO").exists():
        return str(email.message_from_bytes(Path("PKG-INFO").read_bytes())["Version"])
    tag, _, distance = (TAG.read_text() if TAG.exists() else "").partition("\n")
    found = re.search(r"((?:\d+\.)+(?:\d+[.-]?(?:a|b|rc|post)\.?)?)?(\d+)$", tag)
    if not found:
        return "999"
    return found[0] if distance == "0" else f"{found[1] or ''}{int(found[2]) + 1}.dev{distance}"


def back_end() -> Any:
    system = DEFAULT_SYSTEM | manifest().get("build-system", {})
    before = list(sys.path)
    site.addsitedir(str(BUILD_TOOLS))
    added = [each for each in sys.path if each not in before]
    sys.path[:] = [os.path.abspath(each) for each in system.get("backend-path", [])] + added + before
    os.environ["PYTHONPATH"] = f"{BUILD_TOOLS}:{os.environ.get('PYTHONPATH', '')}"
    os.environ["PATH"] = f"{BUILD_TOOLS}/bin:{os.environ['PATH']}"
    for variable in ("SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION", "PBR_VERSION"):
        os.environ.setdefault(variable, version())
    module, _, attribute = str(system["build-backend"]).partition(":")
    return getattr(importlib.import_module(module), attribute) if attribute else importlib.import_module(module)


def install(builder: Any) -> None:
    """A back end too old for that gets to copy this tree's code instead."""
    WHEELS.mkdir(exist_ok=True)
    wheel = WHEELS / getattr(builder, "build_editable", builder.build_wheel)(str(WHEELS))
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(PROJECT / "site")
    points = configparser.ConfigParser(delimiters=["="], interpolation=None)
    points.optionxform = str  # type: ignore[assignment,method-assign]
    points.read(PROJECT.glob("site/*.dist-info/entry_points.txt"))
    scripts = {path.name: path.read_text().partition("\n")[2] for path in PROJECT.glob("site/*.data/scripts/*")}
    for section in {"console_scripts", "gui_scripts"} & set(points):
        for name, target in points[section].items():
            call = f"pkgutil.resolve_name({target.partition('[')[0].strip()!r})()"
            scripts[name] = f"import pkgutil, sys\nif __name__ == '__main__':\n    sys.exit({call})\n"
    (PROJECT / "bin").mkdir(exist_ok=True)
    for name, text in scripts.items():
        (PROJECT / "bin" / name).write_text(f"#!{sys.executable}\n{text}")
        (PROJECT / "bin" / name).chmod(0o755)


def folders() -> list[str]:
    return (ENVIRONMENT / "members").read_text().splitlines() + ["."] * is_a_package()


def install_all(is_preparing: bool) -> None:
    """Each in a process of its own, since back ends keep state."""
    for folder in folders():
        if child := os.fork():
            if os.waitpid(child, 0)[1]:
                sys.exit(1)
            continue
        try:
            os.chdir(folder)
            if is_preparing:
                add_build_tools(list((DEFAULT_SYSTEM | manifest().get("build-system", {}))["requires"]))
            builder = back_end()
            if is_preparing:
                add_build_tools(getattr(builder, "get_requires_for_build_editable", list)())
            install(builder)
        except BaseException as error:
            # pip has said why already.
            if getattr(error, "code", None) != 1:
                traceback.print_exc(limit=0)
            sys.stderr.flush()
            os._exit(1)
        os._exit(0)


def required() -> list[str]:
    """What the built packages need, which setup.py may compute."""
    files = PROJECT.glob("site/*.dist-info/METADATA")
    listed = [email.message_from_bytes(path.read_bytes()).get_all("Requires-Dist", []) for path in files]
    return [each for some in listed for each in some if "extra ==" not in each]


def is_complete(extras: str) -> bool:
    """Whether what the manifests declare has met all that the built packages need. pip takes seconds to say so."""
    # pytest, which every image has, depends on it.
    requirements = importlib.import_module("packaging.requirements")
    present = metadata.distributions(path=site.getsitepackages())
    installed = {normalised(each.metadata["Name"]): each.version for each in present}
    for package in metadata.distributions(path=[str(PROJECT / "site")]):
        for need in map(requirements.Requirement, package.requires or []):
            if need.marker and not any(need.marker.evaluate({"extra": each}) for each in ["", *extras.split(",")]):
                continue
            found = installed.get(normalised(need.name))
            if need.extras or need.url or not found or not need.specifier.contains(found, prereleases=True):
                return False
        if normalised(package.metadata["Name"]) in installed:
            return False
    return True


def normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def prepare(extras: str) -> None:
    BUILD_TOOLS.mkdir()
    install_all(is_preparing=True)
    REQUIRED.write_text(json.dumps(required()))
    if is_complete(extras):
        return
    wheels = list(WHEELS.glob("*.whl"))
    pip("install", "--force-reinstall", "--no-deps", *map(str, wheels))
    pip("install", *(f"{wheel}[{extras}]" for wheel in wheels))
    # Neither the base's copy nor the index's, which a dependency may have asked for, stays in the image.
    pip("uninstall", "--yes", *(wheel.name.partition("-")[0] for wheel in wheels))


def fail_to_load(message: str, detail: str, cause: dict[str, object] | None = None) -> None:
    session = Session()
    session.send(event="start", runner="install")
    session.send(event="result", id="build", outcome="load_failed", message=message[:400], detail=detail, cause=cause)
    sys.exit(1)


def install_for_a_claim() -> None:
    """The base installed when the image was built, so a failure here is this tree's own."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
        try:
            install_all(is_preparing=False)
        except SystemExit:
            log.seek(0)
            detail = log.read().strip()[-DETAIL_CHARACTERS:]
            fail_to_load(detail.rpartition("\n")[2], detail)
    added = set(required()) - set(json.loads(REQUIRED.read_text()))
    if added and not Orders().survey:
        packages = sorted(added)
        cause: dict[str, object] = {"kind": "packages_changed", "packages": packages}
        fail_to_load("The image was not built for " + ", ".join(packages), "", cause)


if sys.argv[1:2] != ["prepare"]:
    install_for_a_claim()
elif folders():
    prepare(sys.argv[2] or "test,tests,testing")
