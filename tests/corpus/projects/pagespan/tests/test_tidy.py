import pytest
from pagespan import count, tidy


@pytest.mark.parametrize(
    ("typed", "tidied"),
    [
        ("9,2", "2,9"),
        ("1-3,4-6", "1-6"),
        ("1-9,3-4", "1-9"),
        ("1-5,4-8", "1-8"),
    ],
)
def test_tidy(typed, tidied):
    assert tidy(typed) == tidied


def test_a_page_is_counted_once():
    assert count("1-4,3-6") == 6
