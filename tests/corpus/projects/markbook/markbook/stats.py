def mean(marks):
    return sum(marks) / len(marks)


def median(marks):
    if not marks:
        raise ValueError("no marks")
    ordered = sorted(marks)
    middle = len(ordered) // 2
    return ordered[middle]
