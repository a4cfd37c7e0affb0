"""Embeddings, a file to each."""
