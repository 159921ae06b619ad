import unittest

from markbook import stats


class StatsTest(unittest.TestCase):
    def test_mean(self):
        self.assertEqual(stats.mean([40, 50, 90]), 60)

    def test_median_of_odd_class(self):
        self.assertEqual(stats.median([90, 40, 50]), 50)

    def test_median_of_even_class(self):
        self.assertEqual(stats.median([80, 40, 60, 50]), 55)

    def test_median_of_nobody(self):
        with self.assertRaises(ValueError):
            stats.median([])
