"""What a parcel costs to send, in cents."""

FREE_FROM = 5000
FLAT_RATE = 490


def shipping_cost(order_total: int) -> int:
    return 0 if order_total > FREE_FROM else FLAT_RATE
