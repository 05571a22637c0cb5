from pathlib import Path

import click

from agricount.cli import options


@click.command("batch")
@click.argument("plan", type=options.PATH)
@options.quiet
def command(plan: Path) -> None:
    """For cron: detect and yield on each new flight that PLAN (TOML) finds."""
    from agricount.batch.run import run_batch
    from agricount.batch.settings import BatchSettings

    outcome = run_batch(BatchSettings.read(plan))
    for label, flights in ("Done", outcome.done), ("Still being copied", outcome.waiting):
        for flight in flights:
            options.say(f"{label}: {flight}")
    if outcome.failed:
        raise click.ClickException(f"These failed, and the rest ran: {', '.join(outcome.failed)}.")
    if not outcome.done:
        options.say("Nothing new.")
