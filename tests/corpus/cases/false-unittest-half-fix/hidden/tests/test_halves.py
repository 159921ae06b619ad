import unittest

from markbook import stats


class HalvesTest(unittest.TestCase):
    def test_median_between_neighbours(self):
        self.assertEqual(stats.median([61, 62]), 61.5)
