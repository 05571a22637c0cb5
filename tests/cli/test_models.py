import json

from agricount.detection.model_file import load_model, read_model
from tests.labels.data_sets import disc_set


def test_models_gives_scale_accuracy_data_and_terms(run):
    cards = json.loads(run("models", "--json").stdout)
    assert cards["blueberry"]["architecture"]["name"] == "pf-yolo"
    assert (
        "CC BY-NC-SA" in cards["blueberry"]["terms"] and "rendered" in cards["pineapple"]["notes"]
    )
    assert all(
        card["gsd_mm"] and card["accuracy"]["ap50"] and card["training_data"]
        for card in cards.values()
    )
    assert "Terms:" in run("models").stdout


def test_each_crop_has_an_open_model_that_names_no_restricted_source(run):
    cards = json.loads(run("models", "--json").stdout)
    for crop in "blueberry", "pineapple":
        default, free = cards[crop], cards[f"{crop}-open"]
        assert (free["classes"], free["gsd_mm"]) == (default["classes"], default["gsd_mm"])
        assert "Commercial use is allowed" in free["terms"]
        assert not free["trained_on"] and "github.com" not in free["training_data"]
        assert free["false_per_megapixel"] > 0 and default["false_per_megapixel"] > 0


def test_a_model_tuned_from_an_open_one_carries_its_terms_and_credits(run, tmp_path):
    tuned, parent = tmp_path / "farm.safetensors", load_model(None, "blueberry-open").card
    options = "--from", "blueberry-open", "--steps", 1, "--batch-size", 2
    run("train", disc_set(tmp_path / "set"), *options, "-o", tuned)
    card = read_model(tuned).card
    assert card.terms == parent.terms and parent.training_data in card.training_data
