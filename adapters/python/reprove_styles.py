"""Assertions that must fail, in the styles that a project's tests use."""

import re
import sys
from typing import Any, Callable, Dict, Iterable, Optional, Set, Tuple


def _nothing() -> None:
    pass


def _bare_assert() -> None:
    assert _nothing is None


def _pytest_raises() -> None:
    with sys.modules["pytest"].raises(KeyError):
        pass


def _pytest_approx() -> None:
    if sys.modules["pytest"].approx(2.0) != 1.0:
        raise AssertionError


_METHODS: Dict[str, Tuple[Any, ...]] = {
    "assertAlmostEqual": (1.0, 2.0),
    "assertCountEqual": ([1], [2]),
    "assertDictEqual": ({1: 1}, {1: 2}),
    "assertEqual": (1, 2),
    "assertFalse": (True,),
    "assertGreater": (1, 2),
    "assertGreaterEqual": (1, 2),
    "assertIn": (1, []),
    "assertIs": (1, None),
    "assertIsInstance": (1, str),
    "assertIsNone": (1,),
    "assertIsNot": (None, None),
    "assertIsNotNone": (None,),
    "assertLess": (2, 1),
    "assertLessEqual": (2, 1),
    "assertListEqual": ([1], [2]),
    "assertMultiLineEqual": ("a", "b"),
    "assertNotEqual": (1, 1),
    "assertNotIn": (1, [1]),
    "assertRaises": (KeyError, _nothing),
    "assertRaisesRegex": (KeyError, "a", _nothing),
    "assertRegex": ("a", "b"),
    "assertSequenceEqual": ([1], [2]),
    "assertSetEqual": ({1}, {2}),
    "assertTrue": (False,),
    "assertTupleEqual": ((1,), (2,)),
}
_OTHERS: Dict[str, Callable[[], Any]] = {
    "assert": _bare_assert,
    "pytest.raises": _pytest_raises,
    "pytest.approx": _pytest_approx,
    "pytest.fail": lambda: sys.modules["pytest"].fail("planted"),
    "assert_called_once": lambda: sys.modules["unittest.mock"].Mock().assert_called_once(),
    "assert_called_with": lambda: sys.modules["unittest.mock"].Mock().assert_called_with(1),
    "assert_called_once_with": lambda: sys.modules["unittest.mock"].Mock().assert_called_once_with(1),
}
_STYLE = re.compile(rb"\bassert\w+(?=\()|\bpytest\.\w+|^\s*assert\b", re.MULTILINE)


def used_in(path: Any) -> Set[str]:
    try:
        with open(str(path), "rb") as source:
            return {word.strip().decode() for word in _STYLE.findall(source.read())}
    except OSError:
        return set()


def disarmed(styles: Iterable[str]) -> Optional[str]:
    """The first of the styles that lets a falsehood through."""
    for style in sorted(styles):
        try:
            if style in _METHODS:
                getattr(sys.modules["unittest"].TestCase(), style)(*_METHODS[style])
            else:
                _OTHERS[style]()
        except BaseException:
            continue
        return style
    return None
