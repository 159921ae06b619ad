"""Clock times, as minutes since midnight."""


class SheetError(ValueError):
    """The timesheet cannot be read."""


def parse_time(text):
    hours, _, minutes = text.partition(":")
    if not (hours.isdigit() and minutes.isdigit()):
        raise SheetError(f"not a time: {text}")
    if int(hours) > 23 or int(minutes) > 59:
        raise SheetError(f"no such time: {text}")
    return int(hours) * 60 + int(minutes)


def elapsed(start, end):
    if end < start:
        raise SheetError("shift ends before it starts")
    return end - start


def show(minutes):
    return f"{minutes // 60}h{minutes % 60:02d}"
