"""Where we deliver, and what it costs."""

ZONES = {
    "NL": "home",
    "BE": "near",
    "DE": "near",
    "FR": "near",
    "ES": "far",
    "IT": "far",
}

# Zone: (handling fee, price of one weight step), in cents.
TARIFFS = {
    "home": (300, 50),
    "near": (600, 120),
    "far": (900, 200),
}


class NoService(ValueError):
    """We cannot carry this parcel."""


def zone_of(country):
    code = country.strip().upper()
    if code not in ZONES:
        raise NoService(f"no delivery to {code}")
    return ZONES[code]


def countries_in(zone):
    return sorted(code for code, name in ZONES.items() if name == zone)
