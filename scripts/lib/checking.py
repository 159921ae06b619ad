"""What the checks that are written in Python share."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parents[2]
EXAMPLES = CHECKOUT / "examples"


def tool(name: str) -> Any:
    """Few of these have type stubs, and the type checker runs without them."""
    return import_module(name)


def expect(what: str, seen: object, wanted: object) -> None:
    if seen != wanted:
        sys.exit(f"{what}: expected {wanted!r}, saw {seen!r}")
    print(f"ok  {what}")
