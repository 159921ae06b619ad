import pytest

from parcelpost.quotes import Parcel, order_total, quote, receipt_line
from parcelpost.zones import NoService


def test_home_price():
    assert quote(Parcel(1000), "NL").cents == 400


def test_near_price():
    assert quote(Parcel(1000), "BE").cents == 840


def test_far_price():
    assert quote(Parcel(1000), "ES").cents == 1300


def test_started_step_is_charged():
    result = quote(Parcel(1120), "DE")
    assert result.steps == 3
    assert result.cents == 960


def test_bulky_parcel_pays_for_volume():
    result = quote(Parcel(300, (50, 20, 10)), "NL")
    assert result.steps == 4
    assert result.cents == 500


def test_heavy_parcel_is_refused():
    with pytest.raises(NoService, match="too heavy"):
        quote(Parcel(31_000), "NL")


def test_past_orders(past_orders):
    for order in past_orders:
        parcels = [Parcel(grams) for grams in order["grams"]]
        assert order_total(parcels, order["country"]) == order["cents"]


def test_receipt_line():
    assert receipt_line(quote(Parcel(1000), "NL")) == "home: 2 x 500 g, EUR 4.00"
