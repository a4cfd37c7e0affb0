"""Matrix routines that the methods share."""
