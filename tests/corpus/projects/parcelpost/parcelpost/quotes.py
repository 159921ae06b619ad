"""Turn a parcel and a destination into a price."""

from dataclasses import dataclass

from parcelpost.zones import TARIFFS, NoService, zone_of

STEP_GRAMS = 500
MAX_GRAMS = 30_000


@dataclass(frozen=True)
class Parcel:
    grams: int
    size_cm: tuple = (10, 10, 10)

    def billable_grams(self):
        length, width, height = self.size_cm
        return max(self.grams, length * width * height // 5)


@dataclass(frozen=True)
class Quote:
    zone: str
    steps: int
    cents: int


def weight_steps(grams):
    return max(1, round(grams / STEP_GRAMS))


def quote(parcel, country):
    if parcel.grams > MAX_GRAMS:
        raise NoService("parcel is too heavy")
    zone = zone_of(country)
    handling, per_step = TARIFFS[zone]
    steps = weight_steps(parcel.billable_grams())
    return Quote(zone, steps, handling + steps * per_step)


def order_total(parcels, country):
    """The price of an order. Three or more parcels earn 10% off."""
    cents = sum(quote(parcel, country).cents for parcel in parcels)
    if len(parcels) >= 3:
        cents -= cents // 10
    return cents


def receipt_line(result):
    euros, cents = divmod(result.cents, 100)
    return f"{result.zone}: {result.steps} x {STEP_GRAMS} g, EUR {euros}.{cents:02d}"
