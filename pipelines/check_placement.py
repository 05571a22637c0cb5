"""The true error of the map's scale and position beside the stated one, on generated tie points.

python -m pipelines.check_placement --seeds 10
"""

from dataclasses import replace

import click
import numpy as np

from agricount.registration.map_error import survey_position_sigma_m, survey_scale_sigma
from pipelines.generated_flight import TELE, GeneratedFlight, bursts, lines

TELE_BURSTS = bursts(10, step_m=1.05, height_m=19.5)
FLIGHTS = {
    "one burst": GeneratedFlight(bursts(1)),
    "one burst, take-off 2 m up": GeneratedFlight(bursts(1), take_off_z=2),
    "one burst, take-off 5 m up": GeneratedFlight(bursts(1), take_off_z=5),
    "10 bursts": GeneratedFlight(bursts(10)),
    "10 bursts, take-off 1 m up": GeneratedFlight(bursts(10), take_off_z=1),
    "10 bursts, two take-offs": GeneratedFlight(bursts(10), take_off_z=np.repeat([2, -4], 25)),
    "10 bursts up a hill": GeneratedFlight(bursts(10), slope=(0.04, 0), take_off_z=8),
    "10 bursts, long lens": GeneratedFlight(TELE_BURSTS, lens=TELE),
    "10 bursts, long lens, RTK": GeneratedFlight(TELE_BURSTS, lens=TELE, rtk=True),
    "3 lines, RTK": GeneratedFlight(lines(3, 8), rtk=True),
    "3 lines, RTK, untagged pitch": GeneratedFlight(
        lines(3, 8), rtk=True, untagged_tilt_deg=(15, 0)
    ),
    "1 line, RTK, untagged pitch": GeneratedFlight(
        lines(1, 8), rtk=True, untagged_tilt_deg=(15, 0)
    ),
    "1 line, RTK, untagged roll": GeneratedFlight(lines(1, 8), rtk=True, untagged_tilt_deg=(0, 15)),
    "3 lines on a slope, RTK, untagged": GeneratedFlight(
        lines(3, 8), rtk=True, slope=(0.1, 0.05), untagged_tilt_deg=(0, 0)
    ),
}


def errors_of(flight: GeneratedFlight) -> list[float]:
    """The share of photos matched; then true and stated errors of the scale and the position."""
    poses = flight.register()
    matched = np.mean([bool(pose and pose.matched) for pose in poses])
    placed, weights = list(filter(None, poses)), np.ones(sum(map(bool, poses)))
    shifts_m = flight.map_errors_m(placed) if all(poses) else np.nan
    return [
        matched,
        np.nanmean(flight.scale_errors(poses)),
        survey_scale_sigma(placed, weights),
        np.sqrt(np.mean(shifts_m**2)),
        survey_position_sigma_m(placed, weights),
    ]


@click.command(help=__doc__)
@click.option("--seeds", default=10, show_default=True)
@click.option("--only", default="", help="Only the flights whose names hold this text.")
def main(seeds: int, only: str) -> None:
    click.echo(f"{'':34} matched  scale: bias    rms stated  position: rms stated")
    for name, flight in FLIGHTS.items():
        if only in name:
            rows = np.array([errors_of(replace(flight, seed=seed)) for seed in range(seeds)])
            mean, rms = rows.mean(axis=0), np.sqrt(np.mean(rows**2, axis=0))
            click.echo(
                f"{name:34} {mean[0]:7.0%} {mean[1]:+12.1%} {rms[1]:6.1%} {rms[2]:6.1%} "
                f"{rms[3]:12.2f} m {rms[4]:4.2f} m"
            )


if __name__ == "__main__":
    main()
