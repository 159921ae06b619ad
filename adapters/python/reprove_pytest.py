"""Reports each pytest result to the supervisor as it happens.

pytest finds this plugin through the entry point beside it. It runs on whatever Python and pytest the
image has, so it keeps to old syntax and long-standing hooks.
"""

import os
from fcntl import LOCK_EX, LOCK_UN, flock
from json import dumps
from os import write
from typing import Any, Dict, Generator, List

import pytest

RECORD_PIPE = "/run/reprove/records"
WORKSPACE = "/workspace"
DETAIL_CHARACTERS = 4000
NO_TESTS_COLLECTED = 5


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: Any) -> Generator[None, Any, None]:
    # xdist's workers, and sessions that a test starts itself, have an outer session that speaks for them.
    options = early_config.known_args_namespace
    if _inside_a_session() or options.version or options.help:
        yield
        return
    reporter = Reporter(early_config)
    early_config.pluginmanager.register(reporter, "reprove-reporter")
    outcome = yield
    if outcome.excinfo and type(outcome.excinfo[1]).__name__ == "ConftestImportFailure":
        reporter.conftest_failed(outcome.excinfo[1])


class Reporter:
    def __init__(self, config: Any) -> None:
        self._session = os.urandom(8).hex()
        # Opened once, before any test can replace the file system with a fake.
        self._pipe = os.open(RECORD_PIPE, os.O_WRONLY)
        config.add_cleanup(lambda: os.close(self._pipe))
        root = os.path.relpath(str(getattr(config, "rootpath", None) or config.rootdir), WORKSPACE)
        self._prefix = "" if root == "." else root + "/"
        self._send(event="start", runner="pytest")

    def _send(self, **fields: Any) -> None:
        text = dumps(dict(fields, session=self._session), ensure_ascii=False)
        line = (text + "\n").encode("utf-8", "replace")
        flock(self._pipe, LOCK_EX)
        try:
            while line:
                line = line[write(self._pipe, line) :]
        finally:
            flock(self._pipe, LOCK_UN)

    def _send_result(self, report: Any, outcome: str) -> None:
        fields: Dict[str, Any] = {}
        if outcome in ("failed", "load_failed"):
            crash = getattr(report.longrepr, "reprcrash", None)
            fields["detail"] = report.longreprtext[-DETAIL_CHARACTERS:]
            fields["message"] = crash.message[:DETAIL_CHARACTERS] if crash else _last_error(report.longreprtext)
        elif outcome == "skipped" and isinstance(report.longrepr, tuple):
            fields["message"] = report.longrepr[2][:200]
        self._send(event="result", id=self._prefix + report.nodeid, outcome=outcome, **fields)

    def _send_selection(self, ids: List[str]) -> None:
        for start in range(0, len(ids), 50):
            self._send(event="selected", ids=[self._prefix + each for each in ids[start : start + 50]])

    def conftest_failed(self, failure: Any) -> None:
        cause = failure.__cause__ or failure.__context__ or failure
        message = "%s: %s" % (type(cause).__name__, cause)
        path = os.path.relpath(str(failure.path), WORKSPACE)
        self._send(event="result", id=path, outcome="load_failed", message=message[:DETAIL_CHARACTERS])

    def pytest_collection_finish(self, session: Any) -> None:
        if not session.config.option.collectonly:
            self._send_selection([item.nodeid for item in session.items])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: List[str]) -> None:
        self._send_selection(list(ids))

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._send_result(report, "load_failed")
        elif report.skipped:
            self._send_result(report, "skipped")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.outcome == "rerun":
            self._send_result(report, "retried")
        elif report.failed:
            self._send_result(report, "failed")
        elif hasattr(report, "context"):
            return  # A subtest can fail its test, but only the test itself can pass or be skipped.
        elif report.skipped:
            self._send_result(report, "expected_failure" if hasattr(report, "wasxfail") else "skipped")
        elif report.when == "call":
            self._send_result(report, "passed")

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        self._send(event="finish", satisfied=session.exitstatus in (0, NO_TESTS_COLLECTED))


def _last_error(text: str) -> str:
    marked = [line[1:].strip() for line in text.splitlines() if line.startswith("E ")]
    return (marked[-1] if marked else text)[-DETAIL_CHARACTERS:]


def _inside_a_session() -> bool:
    """Whether this process or an ancestor has the pipe open. Unlike a variable, a test cannot drop this by accident."""
    pid = os.getpid()
    while pid > 1:
        try:
            folder = "/proc/%d/fd/" % pid
            if any(_link_target(folder + name) == RECORD_PIPE for name in os.listdir(folder)):
                return True
            with open("/proc/%d/stat" % pid, "rb") as stat:
                pid = int(stat.read().rpartition(b")")[2].split()[1])
        except OSError:
            break
    return False


def _link_target(path: str) -> str:
    try:
        return os.readlink(path)
    except OSError:
        return ""
