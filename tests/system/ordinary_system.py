"""Runs in the stock image: what ordinary test suites expect of a Linux system."""

import asyncio
import getpass
import locale
import mimetypes
import multiprocessing
import os
import pathlib
import pty
import pwd
import socket
import sqlite3
import ssl
import subprocess
import zoneinfo


def test_loopback():
    with socket.create_server(("localhost", 0)) as server, socket.create_connection(server.getsockname()) as client:
        client.send(b"a")
        assert server.accept()[0].recv(1) == b"a"
    assert socket.gethostbyname(socket.gethostname()) == "127.0.0.1"
    assert socket.getservbyname("http") == 80


def test_processes_and_event_loops():
    with multiprocessing.Pool(2) as pool:
        assert pool.map(abs, [-1]) == [1]
    assert asyncio.run(asyncio.sleep(0, "woke")) == "woke"


def test_a_user_with_a_home():
    assert pwd.getpwuid(os.getuid()).pw_name == getpass.getuser()
    assert (pathlib.Path.home() / "file").write_text("é") == 1


def test_a_terminal():
    assert os.isatty(pty.openpty()[1])


def test_locales_zones_types_and_certificates():
    assert locale.setlocale(locale.LC_ALL, "en_US.UTF-8")
    assert zoneinfo.ZoneInfo("Europe/Oslo").key
    assert mimetypes.guess_type("a.odt")[0]
    assert ssl.create_default_context().cert_store_stats()["x509_ca"]


def test_a_database(tmp_path):
    assert sqlite3.connect(tmp_path / "db").execute("pragma journal_mode=wal").fetchone() == ("wal",)


def test_a_program_in_a_temporary_folder(tmp_path):
    program = tmp_path / "program"
    program.write_text("#!/usr/bin/env bash\nexit 7\n")
    program.chmod(0o755)
    assert subprocess.call([program]) == 7


def test_git_and_make(tmp_path):
    assert subprocess.call("git init -q && git status && make --version", shell=True, cwd=tmp_path) == 0
