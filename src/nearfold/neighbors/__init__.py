"""The nearest-neighbour estimators, the vote, and choosing k."""
