"""Adapts the candidate's command to another tree: runs everything selected, and selects only what exists."""

import os
from typing import Any, Dict, List, Optional

import pytest


class Surveyor:
    def __init__(self, only: Optional[List[str]]) -> None:
        self._only = only
        # For each file that was named with a test, those tests' names.
        self._named: Dict[str, List[str]] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: Any) -> Optional[bool]:
        config = session.config
        config.option.maxfail, config.option.continue_on_collection_errors = 0, True
        if self._only is not None:
            config.option.keyword = config.option.markexpr = ""
            config.option.deselect = config.option.ignore = config.option.ignore_glob = None
            config.args[:] = self._only
        elif not config.option.pyargs:
            config.args[:] = self._existing(config.args)
        if config.args:
            return None
        # Left to itself, pytest would collect everything. Its loop needs the list that collecting makes.
        session.items = []
        return True

    def _existing(self, arguments: List[str]) -> List[str]:
        paths: List[str] = []
        for argument in arguments:
            path, _, test = argument.partition("::")
            if os.path.exists(path):
                self._named.setdefault(os.path.abspath(path), []).append(test)
                paths += [] if path in paths else [path]
        return paths

    def pytest_collection_modifyitems(self, items: List[Any]) -> None:
        items[:] = [item for item in items if self._is_named(item)]

    def _is_named(self, item: Any) -> bool:
        names = self._named.get(str(getattr(item, "path", None) or item.fspath), [""])
        own = item.nodeid.partition("::")[2]
        return any(name in ("", own) or own.startswith((name + "::", name + "[")) for name in names)
