"""From counts to tonnes: samples, ratios and intervals."""
