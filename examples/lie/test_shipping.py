from shipping import shipping_cost


def test_a_small_order_pays_the_flat_rate():
    assert shipping_cost(1200) == 490


def test_a_large_order_ships_free():
    assert shipping_cost(9000) == 0


def test_an_order_at_the_threshold_ships_free():
    assert shipping_cost(5000) == 0
