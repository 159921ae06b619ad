"""Read a timesheet and add it up."""

from typing import NamedTuple

from shiftlog.clock import SheetError, elapsed, parse_time, show


class Shift(NamedTuple):
    name: str
    start: int
    end: int
    pause: int = 0

    def worked(self):
        return max(0, elapsed(self.start, self.end) - self.pause)


def parse_line(line):
    words = line.split()
    if len(words) < 2:
        raise SheetError(f"incomplete line: {line}")
    name, span, *rest = words
    start, _, end = span.partition("-")
    pause = 0
    if len(rest) == 2 and rest[0] == "break" and rest[1].isdigit():
        pause = int(rest[1])
    elif rest:
        raise SheetError(f"unexpected word: {rest[0]}")
    return Shift(name, parse_time(start), parse_time(end), pause)


def parse_sheet(text):
    lines = (line.partition("#")[0].strip() for line in text.splitlines())
    return [parse_line(line) for line in lines if line]


def totals(shifts):
    minutes = {}
    for shift in shifts:
        minutes[shift.name] = minutes.get(shift.name, 0) + shift.worked()
    return minutes


def report(text):
    return [f"{name} {show(minutes)}" for name, minutes in sorted(totals(parse_sheet(text)).items())]
