"""The model of cells: a sketch of the reference, and what it makes of a query as a whole."""
