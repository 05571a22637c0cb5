import numpy as np
import pytest
import torch

from agricount.detection.model_file import load_model
from agricount.detection.torch_engine import load_network
from agricount.runtime.workers import start_workers
from agricount.training.gradients import SharedBatch, training_workers
from tests.labels.data_sets import discs


def test_sharing_a_batch_between_threads_keeps_its_gradient(monkeypatch):
    monkeypatch.setattr("agricount.training.gradients._has_bf16", lambda _: False)
    rng, network = np.random.default_rng(0), load_network(load_model("blueberry", None))
    pictures = [discs(rng) for _ in range(3)]
    crops = [
        (np.asarray(image), boxes[:n])
        for n, (image, boxes) in zip((0, 3, 16), pictures, strict=True)
    ]
    results = []
    with start_workers(3) as workers:
        for shares in 1, 3:
            loss = SharedBatch(network, workers, shares).set_gradients(crops)
            results.append((loss, torch.cat([w.grad.flatten() for w in network.parameters()])))
    (whole_loss, whole), (shared_loss, shared) = results
    assert shared_loss == pytest.approx(whole_loss, rel=1e-4)
    assert (shared - whole).norm() < 1e-3 * whole.norm()


def test_torch_keeps_to_one_thread_in_every_worker():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    with training_workers() as workers:
        assert list(workers.run([torch.get_num_threads] * 2)) == [1, 1] and workers.count == 2
    assert torch.get_num_threads() == 2
    torch.set_num_threads(before)
