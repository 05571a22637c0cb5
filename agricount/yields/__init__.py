"""From counts to tonnes: density, calibration, intervals and the report."""
