BANDS = ((70, "A"), (60, "B"), (50, "C"))


def grade(mark):
    if not 0 <= mark <= 100:
        raise ValueError(f"{mark} is not a percentage")
    return next((letter for floor, letter in BANDS if mark >= floor), "F")
