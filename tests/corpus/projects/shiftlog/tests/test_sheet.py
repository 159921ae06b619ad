import unittest

from shiftlog.clock import SheetError, parse_time
from shiftlog.sheet import parse_line, parse_sheet, report, totals


class ParseTest(unittest.TestCase):
    def test_time(self):
        self.assertEqual(parse_time("07:45"), 465)

    def test_impossible_time(self):
        with self.assertRaisesRegex(SheetError, "no such time"):
            parse_time("25:00")

    def test_line_with_break(self):
        shift = parse_line("ines 09:00-17:00 break 30")
        self.assertEqual(shift.name, "ines")
        self.assertEqual(shift.pause, 30)
        self.assertEqual(shift.worked(), 450)

    def test_stray_word(self):
        with self.assertRaisesRegex(SheetError, "unexpected word"):
            parse_line("ines 09:00-17:00 maybe")

    def test_comments_are_ignored(self):
        self.assertEqual(len(parse_sheet("# week 4\nines 09:00-10:00  # early\n")), 1)


class TotalsTest(unittest.TestCase):
    def test_shifts_add_up(self):
        shifts = parse_sheet("ines 09:00-12:00\nines 13:00-15:30")
        self.assertEqual(totals(shifts), {"ines": 330})

    def test_night_shift(self):
        shifts = parse_sheet("omar 22:00-06:00")
        self.assertEqual(totals(shifts), {"omar": 480})

    def test_report_is_sorted(self):
        self.assertEqual(report("omar 08:00-09:05\nines 10:00-12:00"), ["ines 2h00", "omar 1h05"])
