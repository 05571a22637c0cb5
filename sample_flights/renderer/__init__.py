"""Renders fields from a seed: the sample flights, training images and test flights."""
