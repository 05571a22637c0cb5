"""How often a review's 95% intervals hold the truth, over simulated reviews of a rendered flight.

    python -m pipelines.simulate_reviews WORK_FOLDER

The flight is rendered once and counted with several made-up detectors, whose mistakes come in
clumps. Each review draws its patches as `review` does, and a stand-in for a person marks the true
fruit in them, a little off centre. `--flight` takes another rendered flight, with `photos/`, the
true `boxes/` and `true_count.txt`, and also counts it with the shipped model.
"""

import itertools
import logging
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import click
import numpy as np
import pandas as pd
from scipy.special import expit

import agricount
from agricount.geometry.boxes import Boxes
from agricount.labels import yolo_text
from agricount.review.estimate import chances_of, tally
from agricount.review.estimator import estimate_from
from agricount.review.folder import Mark
from agricount.review.sampling import Sampler
from agricount.review.survey_ground import FlightGround
from agricount.survey.reading import SurveyFile
from sample_flights.renderer import flight
from sample_flights.renderer.field import LAYOUTS, grow_field

CLASSES = "ripe", "unripe"
CLICK_ERROR = 0.1  # of a fruit's side
CLUMP_M = 0.5  # how far a detector's weakness reaches: about a bush


@dataclass(frozen=True)
class MadeUpDetector:
    recall_logit: float
    patchiness: float  # the spread of that logit from place to place
    false_per_fruit: float  # half of them beside fruit, and half in clumps anywhere


DETECTORS = {
    "good": MadeUpDetector(2.4, 0.7, 0.06),
    "fair": MadeUpDetector(1.0, 1.0, 0.12),
    "poor": MadeUpDetector(-0.4, 1.3, 0.25),
}


def render_flight(folder: Path) -> None:
    """Four lines of six photos from 5 m, at half size."""
    rng = np.random.default_rng(1)
    stations = np.array(
        [(2.6 * i, 1.2 * j, 5, 3 + 180 * (i % 2)) for i in range(4) for j in range(6)]
    )
    bounds = np.array([stations[:, :2].min(axis=0) - 5, stations[:, :2].max(axis=0) + 5])
    scene = grow_field(LAYOUTS["blueberry"], bounds, rng)
    frames = flight.take_photos(scene, stations, rng, shrink=2, k1=-0.005)
    flight.write_rtk_photos(folder / "photos", frames, (11.3, 46.5), 90)
    for number, frame in enumerate(frames, 1):
        flight.write_true_boxes(folder / f"boxes/DJI_{number:04d}.txt", scene, frame)
    yolo_text.write_class_names(folder / "boxes/classes.txt", CLASSES)
    (folder / "true_count.txt").write_text(str(flight.framed_fruit(scene, frames)["seen"].sum()))


def count(photos: Path, work: Path, name: str, boxes: Path | None) -> FlightGround:
    """Every survey is made as one file and then copied, so that they share the registration."""
    if not (survey := work / f"{name}.gpkg").exists():
        agricount.detect(photos, "blueberry", work / "out.gpkg", boxes=boxes, overwrite=True)
        shutil.copy(work / "out.gpkg", survey)
    return FlightGround(SurveyFile.open(survey))


def smooth_field(xy: np.ndarray, seed: int) -> np.ndarray:
    """Normal noise over the map, alike within CLUMP_M."""
    rng = np.random.default_rng(seed)
    waves, phases = rng.normal(0, 1 / CLUMP_M, (2, 50)), rng.uniform(0, 2 * np.pi, 50)
    return np.cos(xy @ waves + phases).sum(axis=1) / 5


def write_spoilt_boxes(
    ground: FlightGround, truth: dict[str, Boxes], detector: MadeUpDetector, folder: Path
) -> None:
    rng = np.random.default_rng(10)
    for photo, true in truth.items():
        size, side_px = ground.size(photo), np.median(true.sizes)
        weakness = detector.patchiness * smooth_field(ground.to_map(photo, true.centres), 11)
        found = true[rng.random(len(true)) < expit(detector.recall_logit + weakness)]
        each = round(detector.false_per_fruit * len(true) / 2)
        beside = rng.choice(true.centres, each) + rng.normal(0, 4 * side_px, (each, 2))
        anywhere = rng.random((50 * each, 2)) * size
        weeds = np.exp(1.5 * smooth_field(ground.to_map(photo, anywhere), 12))
        centres = np.vstack([beside, rng.choice(anywhere, each, False, weeds / weeds.sum())])
        false = Boxes.around(centres, side_px, np.ones(2 * each), rng.integers(2, size=2 * each))
        boxes = Boxes.join([found, false.centred_in((0, 0, *size))]).clipped((0, 0, *size))
        yolo_text.write_boxes((folder / photo).with_suffix(".txt"), boxes, size)
    yolo_text.write_class_names(folder / "classes.txt", CLASSES)


class Simulation:
    """Reviews of one survey. Each cell is checked once and remembered."""

    def __init__(self, ground: FlightGround, truth: dict[str, Boxes]) -> None:
        self.ground, self.sampler, self.tallies = ground, Sampler(ground), {}
        self.dots = {photo: ground.dots(photo, (0, 0, *ground.size(photo))) for photo in truth}
        rng = np.random.default_rng(0)
        self.clicks = {
            photo: true.moved(rng.normal(0, CLICK_ERROR, (len(true), 2)) * true.sizes)
            for photo, true in truth.items()
        }

    def check(self, patch):
        clicks = self.clicks[patch.photo].centred_in(patch.window)
        xy = clicks.centres - patch.window[:2]
        marks = [Mark(x, y, CLASSES[n]) for (x, y), n in zip(xy, clicks.label, strict=True)]
        return tally(self.ground, patch, marks, self.dots[patch.photo].within(patch.window))

    def true_shares(self) -> tuple[float, float]:
        """Recall and precision, from checking every photo whole."""
        some = self.sampler.patch(next(self.sampler.draws(0)), "")
        tallies = []
        for photo in self.clicks:
            width, height = self.ground.size(photo)
            window = {"x0": 0, "y0": 0, "width": width, "height": height}
            cell = {"cell_x0": 0, "cell_y0": 0, "cell_x1": width, "cell_y1": height}
            tallies.append(self.check(replace(some, photo=photo, **window, **cell)))
        whole = estimate_from(tallies, np.ones(len(tallies)), self.ground.detected)
        return whole.recall.value, whole.precision.value

    def review(self, seed: int, size: int):
        patches, tallies = [], []
        for draw in itertools.islice(self.sampler.draws(seed), size):
            if (key := (draw.photo, draw.cell)) not in self.tallies:
                patch = self.sampler.patch(draw, "")
                self.tallies[key] = patch, self.check(patch)
            patches.append(replace(self.tallies[key][0], draw=draw.number))
            tallies.append(self.tallies[key][1])
        return estimate_from(tallies, chances_of(patches, patches), self.ground.detected)

    def figures(self, true_count: int, sizes: list[int], reviews: int) -> list[dict]:
        (recall, precision), rows = self.true_shares(), []
        for size in sizes:
            found = [self.review(seed, size) for seed in range(reviews)]
            counts = [estimate.count for estimate in found]
            rows.append(
                {
                    "recall": recall,
                    "false": 1 - precision,
                    "patches": size,
                    "count_held": held(counts, true_count),
                    "recall_held": held([estimate.recall for estimate in found], recall),
                    "false_held": held([estimate.precision for estimate in found], precision),
                    "half_width": np.median([(c.high - c.low) / 2 / c.value for c in counts]),
                    "bias": np.mean([c.value for c in counts]) / true_count - 1,
                }
            )
        return rows


def held(estimates: list, truth: float) -> float:
    return np.mean([bool(found and found.low <= truth <= found.high) for found in estimates])


@click.command(help=__doc__)
@click.argument("work", type=Path)
@click.option("--flight", "given", type=Path)
@click.option("--reviews", default=1000, show_default=True)
@click.option("--patches", "sizes", multiple=True, default=[30], show_default=True)
def main(work: Path, given: Path | None, reviews: int, sizes: list[int]) -> None:
    logging.getLogger("agricount").setLevel(logging.ERROR)
    rendered = given or work / "flight"
    if not given and not rendered.exists():
        render_flight(rendered)
    photos, true_count = rendered / "photos", int((rendered / "true_count.txt").read_text())
    perfect = count(photos, work, "perfect", rendered / "boxes")
    truth = {
        photo: yolo_text.read_boxes(
            (rendered / "boxes" / photo).with_suffix(".txt"), perfect.size(photo), 2
        )
        for photo in perfect.photo_keys
    }
    grounds = {"shipped": count(photos, work, "shipped", None)} if given else {}
    for name, detector in DETECTORS.items():
        write_spoilt_boxes(perfect, truth, detector, work / name)
        grounds[name] = count(photos, work, name, work / name)
    rows = [
        {"detector": name} | row
        for name, ground in grounds.items()
        for row in Simulation(ground, truth).figures(true_count, sizes, reviews)
    ]
    click.echo(f"{true_count:,} fruit; true boxes count {sum(perfect.detected.values()):,}.")
    click.echo(pd.DataFrame(rows).to_string(index=False, float_format="{:.1%}".format))


if __name__ == "__main__":
    main()
