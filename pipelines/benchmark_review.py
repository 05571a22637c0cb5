"""Times `review` on a flight's survey, and on one that repeats it side by side. Linux only.

python -m pipelines.benchmark_review out.gpkg WORK_FOLDER --copies 10
"""

import os
import re
import shutil
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pandas as pd
from playwright.sync_api import Browser, sync_playwright

import agricount
from agricount.survey.geopackage import write_layer
from agricount.survey.reading import SurveyFile
from agricount.survey.stored_pose import pose_from_json, pose_to_json
from pipelines.timing import agricount_command, time_agricount

APART_M = 50
# Presses Enter, and gives the milliseconds until the next picture is decoded and due to be painted.
NEXT_PATCH = """async () => {
  const start = performance.now();
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
  await document.querySelector("#photo img").decode();
  await new Promise(requestAnimationFrame);
  return performance.now() - start;
}"""


def shifted_pose(text: str, east_m: float) -> str:
    pose = pose_from_json(text)
    camera = replace(pose.camera, position=np.add(pose.camera.position, (east_m, 0, 0)))
    return pose_to_json(replace(pose, camera=camera))


def repeat_survey(survey: SurveyFile, copies: int, folder: Path) -> Path:
    """The same photos and detections, `copies` times in a line."""
    (folder / "photos").mkdir(parents=True)
    path = folder / "out.gpkg"
    for copy in range(copies):
        (folder / f"photos/{copy}").symlink_to(survey.info.input)
    for layer in "photos", "detections", "coverage", "blocks":
        original, parts = survey.layer(layer), []
        for copy in range(copies):
            part = original.set_geometry(original.translate(copy * APART_M))
            for column in {"photo", "name"} & set(part):
                part[column] = f"{copy}/" + part[column]
            if layer == "photos":
                part["x"] += copy * APART_M
                part["pose"] = [shifted_pose(text, copy * APART_M) for text in part["pose"]]
                part["content_key"] = ""  # equal keys would make the copies one photo
            parts.append(part)
        write_layer(path, layer, pd.concat(parts, ignore_index=True))
    write_layer(
        path, "survey", survey.info.model_copy(update={"input": str(folder / "photos")}).to_row()
    )
    return path


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def time_page(browser: Browser, survey: Path) -> None:
    page, started = browser.new_page(), time.perf_counter()
    command = agricount_command("review", survey, "--no-browser", "-q")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http\S+", server.stdout.readline())[0]
            ready = cpu_seconds(server.pid)
            page.goto(address)
            page.wait_for_selector("#done:enabled")
            click.echo(
                f"  first patch on screen: {time.perf_counter() - started:.2f} s "
                f"({ready:.2f} s of the server's CPU until it is served)"
            )
            page.wait_for_selector("#more:enabled", timeout=300_000)
            click.echo(f"  all 30 drawn: {cpu_seconds(server.pid):.2f} s of CPU")
            devtools, waits = page.context.new_cdp_session(page), []
            devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
            for _ in range(20):
                waits.append(page.evaluate(NEXT_PATCH))
                page.wait_for_timeout(500)
            metrics = devtools.send("Performance.getMetrics")["metrics"]
            busy = next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")
            click.echo(
                f"  next patch: median {np.median(waits):.0f} ms "
                f"({1000 * busy / len(waits):.0f} ms of the page's CPU)"
            )
        finally:
            server.terminate()
    page.close()


@click.command(help=__doc__)
@click.argument("survey", type=Path)
@click.argument("work", type=Path)
@click.option("--copies", default=10, show_default=True)
def main(survey: Path, work: Path, copies: int) -> None:
    original = SurveyFile.open(survey)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for times in 1, copies:
            path = repeat_survey(original, times, work.resolve() / f"{times}x")
            click.echo(f"{times * len(original.photos)} photos")
            time_page(browser, path)
            click.echo(f"  --no-serve: {time_agricount('review', path, '--no-serve')}")
            started = time.process_time()
            agricount.open_review(path).summary()
            click.echo(f"  the same from Python: {time.process_time() - started:.2f} s of CPU")


if __name__ == "__main__":
    main()
