"""`plan` and `inspect`: what to fly, and whether it was flown."""
