import click

from agricount.cli import options


@click.command("models")
@options.as_json
def command(as_json: bool) -> None:
    """List the shipped models: scale, accuracy, data and terms."""
    from agricount.crops import shipped_models
    from agricount.detection.model_file import read_model

    cards = {name: read_model(path).card for name, path in shipped_models().items()}
    if as_json:
        options.say_json({name: c.model_dump(exclude={"seen_images"}) for name, c in cards.items()})
        return
    for name, card in cards.items():
        facts = {
            "Classes": ", ".join(card.classes),
            "Scale": f"{card.gsd_mm:.2g} mm per pixel",
            "Confidence": f"{card.confidence:g}",
            "On real val photos": ", ".join(
                f"{key} {value:.3g}" for key, value in card.accuracy.items()
            ),
            "With no fruit": f"at most {card.false_per_megapixel} false boxes per megapixel",
            "Data": card.training_data,
            "Terms": card.terms,
            "Notes": card.notes,
        }
        options.say(f"{name} ({card.architecture.name})")
        for label, text in facts.items():
            options.say(click.wrap_text(f"{label}: {text}", 100, "  ", "    "))
