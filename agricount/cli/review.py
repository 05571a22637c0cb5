import threading
import webbrowser
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from agricount.cli import options

if TYPE_CHECKING:
    from agricount.review.session import Session


@click.command("review")
@click.argument("input", type=options.PATH)
@click.option(
    "--patches", type=click.IntRange(1), metavar="N", help="Draw until there are N.  [default: 30]"
)
@click.option("--seed", type=click.IntRange(0, 2**32), help="Chooses the patches.  [default: 0]")
@click.option("--photos", type=options.PATH, help="Where a survey's photos or raster are now.")
@options.crop
@options.model
@options.gsd_mm
@click.option("--fruit-px", type=options.POSITIVE, metavar="PX", help="A typical fruit's width.")
@click.option(
    "--class", "classes", multiple=True, metavar="NAME", help="Of a new crop. Repeatable."
)
@click.option(
    "--with",
    "others",
    type=click.Path(exists=True, path_type=Path),
    multiple=True,
    help="Improve also learns from this review, or from those in this folder. Repeatable.",
)
@click.option(
    "--minutes",
    type=options.POSITIVE,
    default=2,
    show_default=True,
    help="How long Improve trains.",
)
@click.option("--port", type=click.IntRange(0, 65535), help="[default: a free one]")
@click.option("--no-browser", is_flag=True, help="Print the page's address, but do not open it.")
@click.option("--no-serve", is_flag=True, help="Only draw the patches and print the estimate.")
@options.as_json
@options.quiet
def command(
    patches: int | None,
    others: tuple[Path, ...],
    minutes: float,
    port: int | None,
    no_browser: bool,
    no_serve: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Check random patches in a page, to measure the detector's error and to improve it.

    INPUT is a survey's GeoPackage, or a folder of plain photos. Give plain photos --crop or
    --model, or neither to start a new crop.
    """
    from agricount.review.review import open_review

    review = open_review(**settings)
    if no_serve:
        review.prepare(patches)
    else:
        from agricount.review.improve import Improver
        from agricount.review.session import Session

        session = Session(review, Improver(review, others, minutes))
        serve(session, patches, port, open_browser=not no_browser, to_stderr=as_json)
    if as_json:
        options.say_json(review.summary().to_dict())
    else:
        options.say(review.summary().describe())


def serve(
    session: "Session", patches: int | None, port: int | None, open_browser: bool, to_stderr: bool
) -> None:
    """Serves the page until Ctrl+C."""
    from agricount.review.server import create_server

    server, address = create_server(session, port)
    with server:
        session.begin(patches)
        click.echo(f"Review at {address}", err=to_stderr)
        options.log.info("Each change is saved at once. Press Ctrl+C to stop.")
        if open_browser:  # a browser that runs in the terminal would hold up the server
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve_forever()  # which returns at Ctrl+C
    session.end()
