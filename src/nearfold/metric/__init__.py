"""Learned Mahalanobis distances, a file to each learner."""
