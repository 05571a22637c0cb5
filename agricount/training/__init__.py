"""Augmentation, losses, the training loop and evaluation."""
