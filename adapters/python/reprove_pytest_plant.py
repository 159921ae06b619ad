"""Runs must-fail tests inside a pytest session, out of sight of its counts, exit status and fail-fast."""

import sys
from typing import Any, Generator, List, Optional, Set

import pytest
import reprove_styles
from reprove_records import WORKSPACE, Session

# After this many modules, one for each folder, which is as finely as a conftest can choose.
PLANTED_MODULES = 50
# The hooks through which a test's outcome reaches the rest of the session.
ANNOUNCING = ("pytest_runtest_log", "pytest_exception_interact")


class Plant(pytest.Function):
    reports: List[Any]
    inherits = True

    @property
    def ihook(self) -> Any:
        return _QuietHooks(self, super().ihook)

    def iter_markers_with_node(self, name: Optional[str] = None) -> Any:
        return super().iter_markers_with_node(name) if self.inherits else iter(())

    def _repr_failure_py(self, *_: Any, **__: Any) -> Any:
        return "planted"


class _QuietHooks:
    """Only the project's own hooks hear of a plant, since they are the ones that could change its outcome."""

    def __init__(self, plant: Plant, hooks: Any) -> None:
        self._plant, self._hooks = plant, hooks

    def __getattr__(self, name: str) -> Any:
        hook = getattr(self._hooks, name)
        if not name.startswith(ANNOUNCING):
            return hook
        manager = self._plant.config.pluginmanager
        heard = [each.plugin for each in hook.get_hookimpls() if _is_the_projects(each.function)]
        others = [each.plugin for each in getattr(manager.hook, name).get_hookimpls() if each.plugin not in heard]

        def announce(**arguments: Any) -> None:
            if heard:
                manager.subset_hook_caller(name, others)(**arguments)
            if name == "pytest_runtest_logreport":
                self._plant.reports.append(arguments["report"])

        return announce


def _is_the_projects(function: Any) -> bool:
    file = getattr(getattr(function, "__code__", None), "co_filename", "")
    return file.startswith(WORKSPACE) and "/_pytest/" not in file


class Planter:
    def __init__(self, session: Session, token: str) -> None:
        self._session, self._token = session, token
        self._last_module: Any = None
        self._planted: Set[Any] = set()
        self._styles: Set[str] = set()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any, nextitem: Any) -> Generator[None, Any, None]:
        if isinstance(item, Plant):
            yield
            return
        module = item.getparent(pytest.File) or item.parent
        # Before a module's first test nothing deeper is set up, so the plant causes no extra teardown.
        if module is not self._last_module:
            self._last_module = module
            path = module.nodeid
            place = path if len(self._planted) < PLANTED_MODULES else path.rpartition("/")[0]
            if place not in self._planted:
                self._planted.add(place)
                self._plant(module, item)
        yield
        # The code under test may have disarmed an assertion while it ran.
        style = reprove_styles.disarmed(self._styles) if nextitem is None else None
        if style:
            self._session.send(event="planted", runner="pytest", failed=False, how=style)

    def _plant(self, module: Any, before: Any) -> None:
        styles = reprove_styles.used_in(getattr(module, "path", None) or module.fspath)
        if sys.flags.optimize and module.config.getoption("assertmode") == "rewrite":
            styles.discard("assert")  # pytest keeps these alive in test modules, but not in ours.
        self._styles |= styles
        disarmed: List[str] = []

        def must_fail() -> None:
            style = reprove_styles.disarmed(styles)
            if style is None:
                raise AssertionError("planted")
            disarmed.append(style)

        # The module's marks and fixtures may skip the plant or reject it, so the second try goes without them.
        for inherits in (True, False):
            plant = Plant.from_parent(module, name="test_" + self._token, callobj=must_fail)
            plant.reports, plant.inherits = [], inherits
            if not inherits:
                plant.fixturenames = []
            plant.ihook.pytest_runtest_protocol(item=plant, nextitem=before)
            calls = [report for report in plant.reports if report.when == "call" and not report.skipped]
            if calls:
                self._session.send(event="planted", runner="pytest", failed=not calls[-1].passed, how="".join(disarmed))
                return
