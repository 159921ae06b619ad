import pytest

from parcelpost.zones import NoService, countries_in, zone_of


def test_code_is_normalised():
    assert zone_of(" de ") == "near"


def test_unknown_country():
    with pytest.raises(NoService, match="no delivery to AQ"):
        zone_of("aq")


def test_near_countries():
    assert countries_in("near") == ["BE", "DE", "FR"]
