import pytest
from pagespan import Span, parse


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("4", [Span(4, 4)]),
        ("2-6", [Span(2, 6)]),
        ("8,1-2", [Span(8, 8), Span(1, 2)]),
    ],
)
def test_parse(text, spans):
    assert parse(text) == spans


def test_backwards_range_is_refused():
    with pytest.raises(ValueError, match="backwards"):
        parse("7-3")


def test_words_are_refused():
    with pytest.raises(ValueError):
        parse("all")
