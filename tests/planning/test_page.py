import pytest

from tests.planning.farms import TWO_BLOCKS

NAME = "<img src=x onerror=alert(1)> & a very long name for the northern block of the farm"


@pytest.mark.parametrize(
    ("format", "must_say"),
    [
        ("dji-pilot", "Import Route"),
        ("dji-fly", "Do not edit or save it"),
        ("litchi", "Straight Lines"),
        ("qgc", "NAV_ACC_RAD"),
    ],
)
def test_the_page_tells_the_pilot_all_on_a_phone_with_no_network(plan, page, format, must_say):
    made = plan({NAME: TWO_BLOCKS["North"], "Río": TWO_BLOCKS["Río"]}, format=format)
    requests, address = [], (made.folder / "plan.html").as_uri()
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(address)
    assert requests == [address] and not page.locator("img").count()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator(".route circle").count() == 30
    assert page.locator("#missions tbody tr").count() == len(made.files)
    figures = page.locator(".figures strong").all_inner_texts()
    assert figures == [str(made.batteries[-1]), f"{made.minutes:.0f}", "150", "±13%"]
    text = page.locator("body").inner_text().replace("\xa0", " ")
    wanted = "has been flown", "Try one station first", "1/1000 s", "height to 30 m", NAME, must_say
    assert [phrase for phrase in wanted if phrase not in text] == []
