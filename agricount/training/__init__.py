"""Label formats, augmentation, losses, the training loop and metrics."""
