import pickle

import numpy as np

from agricount.geometry.camera import as_complex
from agricount.registration.chunks import cut_into_chunks, waves
from agricount.registration.pairs import find_links
from agricount.registration.whole_flight import Registration
from pipelines.generated_flight import CANOPY, GeneratedFlight, lines


def test_waves_spread_from_the_control_points_and_never_hold_neighbours():
    xy = np.outer(np.arange(19), [1.0, 0])  # a line of 16, a pair and a lone photo
    edges = np.array([(n, n + 1) for n in [*range(15), 16]])
    chunk_of = cut_into_chunks(xy, edges, 2)
    assert chunk_of.tolist() == [n // 2 for n in range(19)]
    assert list(waves(chunk_of, edges, {3, 4})) == [[3], [4], [2, 5, 8], [1, 6], [0, 7]]
    assert list(waves(chunk_of, edges, set()))[:2] == [[0, 8], [1]]


def test_chunks_fitted_elsewhere_meet_without_a_seam():
    flight, sizes = GeneratedFlight(lines(6, 12)), []

    def fit(chunks):
        sizes.append([len(chunk.shots) for chunk in chunks])
        return [pickle.loads(pickle.dumps(chunk)).fit() for chunk in chunks]

    links = find_links(flight.shots, lambda pairs: flight.match(pairs, flight.shots))
    poses = Registration(flight.shots, CANOPY, chunk_photos=10).place(links, fit)
    assert {pose.group_size for pose in poses} == {72}
    assert max(map(len, sizes)) > 1 and max(map(max, sizes)) < 72
    # GPS shifts, turns and scales the whole map. A seam is what is left over between neighbours.
    errors_m, at = as_complex(flight.map_errors_m(poses)), as_complex(flight.stations)
    errors_m -= np.polyval(np.polyfit(at, errors_m, 1), at)
    assert max(abs(errors_m[a] - errors_m[b]) for a, b in links) < 0.1


def test_correlation_is_tried_only_where_features_leave_a_gap():
    flight, correlated = GeneratedFlight(lines(2, 4), rtk=True), []

    def links_without(failing):
        def match(pairs):
            found = zip(pairs, flight.match(pairs, flight.shots), strict=True)
            return [None if failing(*pair) else link for pair, link in found]

        def correlate(pairs):
            correlated.extend(pairs)
            return flight.match(pairs, flight.shots)

        return find_links(flight.shots, match, correlate)

    assert (1, 2) not in links_without(lambda a, b: (a, b) == (1, 2)) and (1, 2) not in correlated
    assert {(0, 7), (3, 4)} <= links_without(lambda a, b: a < 4 <= b).keys()
