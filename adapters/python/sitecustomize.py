"""Attaches the adapters in an image that knows nothing of them, then yields to the image's own sitecustomize."""

import sys

import reprove_startup  # noqa: F401

_ours = sys.modules.pop(__name__)
_path = sys.path[:]
sys.path[:] = [folder for folder in _path if folder != __file__.rpartition("/")[0]]
try:
    __import__(__name__)
except ImportError:
    sys.modules[__name__] = _ours
finally:
    sys.path[:] = _path
