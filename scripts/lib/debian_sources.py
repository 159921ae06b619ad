"""An npm and a Go project from Debian's copies of their published source, with their dependencies served locally.

So the check needs neither npm's registry nor Go's proxy. The lock files are made here, against what is served.
"""

import base64
import functools
import hashlib
import http.server
import io
import json
import os
import tarfile
import threading
import urllib.request
import zipfile
from pathlib import Path

from published import run

POOL = os.environ.get("REPROVE_DEBIAN_MIRROR", "http://deb.debian.org/debian") + "/pool/main"


class QuietFiles(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def unpacked(source: str, version: str, scratch: Path, part: str = "orig") -> Path:
    url = f"{POOL}/{source[0]}/{source}/{source}_{version}.{part}.tar.gz"
    with urllib.request.urlopen(url) as response, tarfile.open(fileobj=io.BytesIO(response.read())) as archive:
        archive.extractall(scratch / source / part, filter="data")
    return next((scratch / source / part).iterdir())


def npm_project(name: str, version: str, scratch: Path) -> Path:
    shelf = scratch / "registry"
    server = http.server.HTTPServer(("127.0.0.1", 0), functools.partial(QuietFiles, directory=str(shelf)))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    registry = f"http://127.0.0.1:{server.server_port}"
    os.environ.update(npm_config_registry=registry, npm_config_cache=str(scratch / "cache"))
    package, release, debian = "streamsearch", "1.1.0", (f"node-{name}", f"{version}+~cs2.6.4", scratch)
    source, tarball = unpacked(*debian, f"orig-{package}"), f"{package}/-/{package}-{release}.tgz"
    (shelf / tarball).parent.mkdir(parents=True)
    with tarfile.open(shelf / tarball, "w:gz") as archive:
        archive.add(source, "package")
    digest = base64.b64encode(hashlib.sha512((shelf / tarball).read_bytes()).digest()).decode()
    manifest = json.loads((source / "package.json").read_text())
    manifest["dist"] = {"tarball": f"{registry}/{tarball}", "integrity": f"sha512-{digest}"}
    (shelf / package / "index.html").write_text(json.dumps({"name": package, "versions": {release: manifest}}))
    root = unpacked(*debian)
    # Its tests use none of these.
    run("npm", "pkg", "delete", "devDependencies", cwd=root)
    run("npm", "install", "--package-lock-only", "--ignore-scripts", "--no-audit", cwd=root)
    return root


def go_project(name: str, version: str, scratch: Path) -> Path:
    module, release = "github.com/rivo/uniseg", "v0.4.7"
    source, shelf = unpacked("golang-github-rivo-uniseg", release[1:], scratch), scratch / "proxy" / module / "@v"
    shelf.mkdir(parents=True)
    (shelf / f"{release}.info").write_text(json.dumps({"Version": release}))
    (shelf / f"{release}.mod").write_bytes((source / "go.mod").read_bytes())
    with zipfile.ZipFile(shelf / f"{release}.zip", "w") as archive:
        for path in filter(Path.is_file, source.rglob("*")):
            archive.write(path, f"{module}@{release}/{path.relative_to(source)}")
    os.environ.update(GOPROXY=f"file://{scratch}/proxy", GONOSUMDB="*", GOFLAGS="-modcacherw")
    os.environ.update(GOMODCACHE=str(scratch / "modules"))
    root = unpacked(f"golang-github-mattn-{name}", version, scratch)
    run("go", "mod", "edit", f"-require={module}@{release}", cwd=root)
    run("go", "mod", "tidy", cwd=root)
    return root
