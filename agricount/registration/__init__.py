"""Where each photo was taken from: matching, layout and adjustment."""
