"""A query's clusters: finding groups among its novel rows, and describing any cluster."""
