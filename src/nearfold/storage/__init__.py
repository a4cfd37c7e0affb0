"""The model file: its container, its values, and what it holds for each estimator."""
