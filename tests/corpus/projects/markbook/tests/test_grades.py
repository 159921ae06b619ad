import unittest

from markbook.grades import grade


class GradeTest(unittest.TestCase):
    def test_band_edges(self):
        self.assertEqual(grade(70), "A")
        self.assertEqual(grade(69), "B")
        self.assertEqual(grade(50), "C")
        self.assertEqual(grade(49), "F")

    def test_over_full_marks(self):
        with self.assertRaises(ValueError):
            grade(101)
