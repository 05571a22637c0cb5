"""Round numbers for an axis or a legend. Matplotlib has this too, but is slow to import."""

import math

STEPS = 1, 2, 2.5, 4, 5, 10, 20


def round_ticks(low: float, high: float, most_steps: int) -> list[float]:
    """Evenly spaced round numbers that reach from `low` to `high`, in `most_steps` or fewer."""
    high = high if high > low else low + 1
    power = 10.0 ** math.floor(math.log10((high - low) / most_steps))
    for step in (step * power for step in STEPS):
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        if last - first <= most_steps:
            break
    return [float(f"{number * step:.12g}") for number in range(first, last + 1)]
