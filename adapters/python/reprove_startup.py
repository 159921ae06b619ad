"""Runs at the start of every Python in the sandbox, and attaches an adapter when its runner is imported.

It imports nothing that Python has not loaded already, so other programs pay almost nothing.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Has unittest leave this module's frames out of a traceback, as it does its own.
__unittest = True
# The flags of a generator, a coroutine and an async generator.
RUNS_LATER = 0x20 | 0x80 | 0x200


def _attach_to_unittest(module: "Any") -> None:
    run = module.TextTestRunner.run

    def observed_run(runner: "Any", test: "Any") -> "Any":
        import reprove_unittest

        return reprove_unittest.run(run, runner, test)

    module.TextTestRunner.run = observed_run


def _attach_to_test_case(module: "Any") -> None:
    """A plain TestCase calls an `async def` test, gets a coroutine back, and reports a pass."""
    call: Any = getattr(module.TestCase, "_callTestMethod", None)

    def observed_call(case: "Any", method: "Any") -> None:
        __tracebackhide__ = True
        code = getattr(method, "__code__", None)
        if code is not None and code.co_flags & RUNS_LATER:
            raise module.SkipTest("%s was never awaited" % method.__name__)
        call(case, method)

    if call is not None:
        module.TestCase._callTestMethod = observed_call


def _attach_to_pytest(module: "Any") -> None:
    # The entry point is not enough: a project can turn off the loading of installed plugins.
    module.default_plugins += ("reprove_pytest",)


class _ImportWatcher:
    waiting = {
        "unittest.case": _attach_to_test_case,
        "unittest.runner": _attach_to_unittest,
        "_pytest.config": _attach_to_pytest,
    }

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        attach = self.waiting.pop(name, None)
        if attach is None:
            return None
        from importlib.util import find_spec

        spec: Any = find_spec(name)
        if spec is not None and hasattr(spec.loader, "path"):
            execute = spec.loader.exec_module
            spec.loader.exec_module = lambda module: execute(module) or attach(module)
        return spec


sys.meta_path.insert(0, _ImportWatcher())
