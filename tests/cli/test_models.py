import json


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
