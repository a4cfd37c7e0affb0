"""Exact neighbour search behind one index interface."""
