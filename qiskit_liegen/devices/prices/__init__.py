"""What jobs cost, and the budget that must cover them."""
