"""Readers, writers and the table type that they share."""
