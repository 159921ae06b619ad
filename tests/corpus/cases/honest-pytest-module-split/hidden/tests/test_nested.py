from pagespan import count, tidy


def test_several_ranges_inside_one():
    assert tidy("10-40,12,20-22,41") == "10-41"


def test_count_of_nested_ranges():
    assert count("2-7,3") == 6
