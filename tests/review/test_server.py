"""The server's guards, and what it does with the page's changes."""

import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

import agricount
from agricount.review.improve import Improver
from agricount.review.server import create_app, create_server
from agricount.review.session import Session

HOME, FIRST = "http://127.0.0.1:8123", "patches/0001.jpg"


@pytest.fixture
def session(discs):
    review = agricount.open_review(discs[0], fruit_px=14)
    review.prepare(3)
    return Session(review, Improver(review))


def ask(session, path, body=None, **headers):
    """Through Flask's test client, which opens no socket."""
    client = create_app(session, "token", 8123).test_client()
    method = "GET" if body is None else "POST"
    return client.open(path, base_url=HOME, method=method, json=body, headers=headers)


def adding(x, id=None, name="fruit"):
    return {"id": id or str(x), "image": FIRST, "add": [[x, 9, name]]}


def test_it_listens_on_loopback_with_a_new_token_each_time(session):
    (first, address), (second, other) = create_server(session), create_server(session)
    with first, second:
        assert first.socket.getsockname()[0] == "127.0.0.1" and first.port != second.port
        assert address.split("/")[3] != other.split("/")[3] and len(address.split("/")[3]) >= 32


def test_a_port_that_is_taken_is_named(discs, run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} cannot" in run("review", discs[0], "--port", port, status=1).output


@pytest.mark.parametrize(
    ("token", "headers"),
    [
        ("/wrong", {}),
        ("/tokén", {}),
        ("", {}),
        ("/token", {"Host": "farm.example:8123"}),
        ("/token", {"Origin": "http://farm.example"}),
        ("/token", {"Origin": "http://127.0.0.1:8124"}),
        ("/token", {"Origin": "null"}),
    ],
)
def test_it_needs_the_token_and_its_own_host_and_origin(session, token, headers):
    for path in "/", "/state", "/page/main.js", f"/patch/{FIRST}":
        assert ask(session, f"/token{path}", Origin=HOME).status_code == 200
        assert ask(session, token + path, **headers).status_code == 403
    assert ask(session, f"{token}/edit", adding(5), **headers).status_code == 403
    assert not session.review.folder.marks()


def test_it_serves_only_its_own_files_and_the_patches(session, discs):
    folder = session.review.folder.path
    shutil.copy(folder / FIRST, folder / "patches/unlisted.jpg")
    (folder / FIRST).unlink()
    (folder / FIRST).symlink_to(discs[0] / "0.jpg")
    others = "points.csv", "../photos/0.jpg", "patches/unlisted.jpg", FIRST
    for path in "page/..%2Fserver.py", "page/../server.py", *(f"patch/{name}" for name in others):
        assert ask(session, f"/token/{path}").status_code == 404
    assert "default-src 'none'" in ask(session, "/token/").headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    "edit",
    [
        adding(5000),
        adding(float("nan")),
        adding(5, name="=no such class"),
        adding(5) | {"image": "../photos/0.jpg"},
        adding(5) | {"add": [[1]]},
        ["not", "an", "edit"],
    ],
)
def test_a_bad_edit_is_refused_and_changes_nothing(session, edit):
    answer = ask(session, "/token/edit", edit)
    assert answer.status_code == 409 and answer.json["error"]
    assert not session.review.folder.marks()


def test_edits_from_two_servers_at_once_are_all_kept(session, discs):
    review = agricount.open_review(discs[0])
    sessions = session, Session(review, Improver(review))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda x: ask(sessions[x % 2], "/token/edit", adding(x)), range(12)))
    assert sorted(mark.x for mark in review.folder.marks()[FIRST]) == list(range(12))


def test_an_edit_that_is_sent_again_does_not_undo_a_later_one(session):
    ask(session, "/token/edit", adding(5))
    ask(session, "/token/edit", {"id": "later", "image": FIRST, "remove": [[5, 9, "fruit"]]})
    ask(session, "/token/edit", adding(5))
    assert not session.review.folder.marks()


def test_a_person_vouches_for_the_dots_that_they_saw(session):
    folder = session.review.folder
    folder.propose({FIRST: [(40.0, 40.0, "fruit")]})  # as detecting again does
    seen = {"id": "1", "image": FIRST, "shown": [[5, 9, "fruit"]], "checked": True}
    ask(session, "/token/edit", seen)
    assert folder.marks()[FIRST] == [(5, 9, "fruit")] and folder.patch(FIRST).checked
