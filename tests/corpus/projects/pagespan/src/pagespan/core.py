from dataclasses import dataclass


@dataclass(frozen=True)
class Span:
    first: int
    last: int

    def __str__(self):
        return str(self.first) if self.first == self.last else f"{self.first}-{self.last}"


def parse(text):
    spans = []
    for part in text.split(","):
        first, _, last = part.partition("-")
        span = Span(int(first), int(last or first))
        if span.last < span.first:
            raise ValueError(f"{part} runs backwards")
        spans.append(span)
    return spans


def merge(spans):
    merged = []
    for span in sorted(spans, key=lambda s: s.first):
        if merged and span.first <= merged[-1].last + 1:
            merged[-1] = Span(merged[-1].first, span.last)
        else:
            merged.append(span)
    return merged


def tidy(text):
    return ",".join(str(span) for span in merge(parse(text)))


def count(text):
    return sum(span.last - span.first + 1 for span in merge(parse(text)))
