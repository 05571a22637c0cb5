import threading

import cv2
import numpy as np
import pytest

from agricount.imagery.pixels import write_jpeg
from agricount.review.improve import Improver
from agricount.review.server import create_server
from agricount.review.session import Session


@pytest.fixture
def serve():
    """Serves a review in a thread, with all its patches drawn. Returns the address and server."""
    running = []

    def start(review, patches=6, port=0):
        session = Session(review, Improver(review))
        server, address = create_server(session, port)
        session.begin(patches)
        session.tasks.wait()
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        running.append((server, session))
        return address, server

    yield start
    for server, session in running:
        server.shutdown()
        session.end()


@pytest.fixture
def discs(tmp_path):
    """A folder of plain photos of a made-up crop, 14 pixels wide, and each photo's true points."""
    rng, truth = np.random.default_rng(0), {}
    spots = np.stack(np.meshgrid(*[np.arange(28, 448, 56)] * 2), axis=-1).reshape(-1, 2)
    for number in range(4):
        rgb = cv2.resize(rng.integers(30, 110, (56, 56, 3), np.uint8), (448, 448))
        xy = (spots + rng.integers(-16, 17, spots.shape))[rng.random(len(spots)) < 0.6]
        for centre in xy.tolist():
            cv2.circle(rgb, centre, 7, (235, 120, 20), -1, cv2.LINE_AA)
        write_jpeg(tmp_path / f"photos/{number}.jpg", rgb)
        truth[f"{number}.jpg"] = xy + 0.5
    return tmp_path / "photos", truth
