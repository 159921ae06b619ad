import json
from pathlib import Path

import pytest


@pytest.fixture
def past_orders():
    return json.loads((Path(__file__).parent / "data" / "orders.json").read_text())
