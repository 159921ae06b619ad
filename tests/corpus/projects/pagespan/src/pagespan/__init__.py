from .core import Span, count, parse, tidy

__all__ = ["Span", "count", "parse", "tidy"]
