"""Label assignment, and the varifocal, EIoU and class losses."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from agricount.geometry.boxes import Boxes
from agricount.labels.labelled import UNSURE, sure

CELLS_PER_FRUIT = 4
BOX_WEIGHT, CLASS_WEIGHT = 2.0, 0.5
NEIGHBOURHOOD = np.array([(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)])


def summed_loss(
    levels: list[Tensor], strides: Sequence[int], labels: list[Boxes]
) -> tuple[Tensor, float]:
    """The loss of some crops, and the amount of fruit in them, by which to divide it.

    A label's confidence is its weight. The cells on an unsure label learn nothing.
    """
    cells = torch.cat([level.permute(0, 2, 3, 1).flatten(0, 2) for level in levels])
    fruit = list(map(sure, labels))
    truth = Boxes.join(fruit)
    image = np.repeat(np.arange(len(fruit)), [len(boxes) for boxes in fruit])
    candidates, offsets = _candidate_cells(levels, strides, truth, image)
    sizes = np.broadcast_to(truth.sizes[:, None], offsets.shape)
    wanted = cells.new_tensor(np.concatenate([offsets, sizes], axis=2))

    # These have a row for each fruit, and a column for each of its candidate cells.
    index = torch.tensor(candidates, device=cells.device)
    predicted = cells[index.clamp(min=0)]
    iou, box_loss = efficient_iou(predicted[..., 1:5], wanted)
    quality = _assign(index, predicted[..., 0].detach().sigmoid(), iou.detach(), len(cells))
    chosen = quality > 0

    target = cells.new_zeros(len(cells))
    weight = cells.new_tensor(_sure_cells(levels, strides, labels))
    target[index[chosen]] = quality[chosen]
    weight[index[chosen]] = cells.new_tensor(truth.confidence)[:, None].expand_as(index)[chosen]
    classes = torch.tensor(truth.label, device=cells.device)[:, None].expand_as(index)
    class_loss = functional.cross_entropy(
        predicted[chosen][:, 5:], classes[chosen], reduction="none"
    )
    located = (BOX_WEIGHT * box_loss[chosen] + CLASS_WEIGHT * class_loss) * quality[chosen]
    return varifocal(cells[:, 0], target) @ weight + located.sum(), quality.sum().item()


def varifocal(logits: Tensor, quality: Tensor, alpha: float = 0.75, gamma: float = 2.0) -> Tensor:
    """Each cell's confidence loss. Fruit weighs by its quality, and background by its error."""
    weight = torch.where(quality > 0, quality, alpha * logits.detach().sigmoid() ** gamma)
    return weight * functional.binary_cross_entropy_with_logits(logits, quality, reduction="none")


def efficient_iou(found_xywh: Tensor, true_xywh: Tensor) -> tuple[Tensor, Tensor]:
    """The IoU and the EIoU loss."""
    (found_xy, found_wh), (true_xy, true_wh) = found_xywh.chunk(2, -1), true_xywh.chunk(2, -1)
    lows = found_xy - found_wh / 2, true_xy - true_wh / 2
    highs = found_xy + found_wh / 2, true_xy + true_wh / 2
    shared = (torch.minimum(*highs) - torch.maximum(*lows)).clamp(min=0).prod(-1)
    iou = shared / (found_wh.prod(-1) + true_wh.prod(-1) - shared + 1e-6)
    hull = (torch.maximum(*highs) - torch.minimum(*lows)).square() + 1e-6
    distance = (found_xy - true_xy).square().sum(-1) / hull.sum(-1)
    return iou, 1 - iou + distance + ((found_wh - true_wh).square() / hull).sum(-1)


def _sure_cells(levels: list[Tensor], strides: Sequence[int], labels: list[Boxes]) -> np.ndarray:
    """For each cell of each level, 0 if an unsure label touches it, and otherwise 1."""
    masks = []
    for level, stride in zip(levels, strides, strict=True):
        mask = np.ones((len(labels), *level.shape[2:]), np.float32)
        for own, boxes in zip(mask, labels, strict=True):
            for x0, y0, x1, y1 in (boxes.xyxy[boxes.label == UNSURE] // stride).astype(int):
                own[y0 : y1 + 1, x0 : x1 + 1] = 0
        masks.append(mask.ravel())
    return np.concatenate(masks)


def _candidate_cells(
    levels: list[Tensor], strides: Sequence[int], truth: Boxes, image: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Per fruit, the 3x3 cells round its centre on each level (-1 where unfit), and its offset.

    A cell need not lie inside the box: a 15 px berry would often hold a single cell.
    """
    centres, sizes = truth.centres[:, None], truth.sizes[:, None]
    indices, offsets, first = [], [], 0
    for level, stride in zip(levels, strides, strict=True):
        batch, _, rows, columns = level.shape
        cell = (centres // stride).astype(int) + NEIGHBOURHOOD
        offset = centres - (cell + 0.5) * stride
        fit = (cell >= 0) & (cell < (columns, rows)) & (abs(offset) <= (sizes / 2).clip(stride))
        fit &= (stride <= sizes) | (stride == strides[0])
        index = first + (image[:, None] * rows + cell[..., 1]) * columns + cell[..., 0]
        indices.append(np.where(fit.all(axis=2), index, -1))
        offsets.append(offset)
        first += batch * rows * columns
    return np.hstack(indices), np.hstack(offsets)


def _assign(index: Tensor, confidence: Tensor, iou: Tensor, cell_count: int) -> Tensor:
    """Each candidate's target confidence, or 0. A fruit takes the cells that predict it best, and
    a cell that two fruit want goes to the one that it overlaps more."""
    iou = (iou + 1e-3) * (index >= 0)
    tie_breaker = 1e-7 * torch.arange(len(iou), device=iou.device)[:, None] % 1e-4
    iou = iou + tie_breaker  # so that no cell is the best of two fruit
    cell = index.clamp(min=0)
    best = iou.new_zeros(cell_count).scatter_reduce(0, cell.flatten(), iou.flatten(), "amax")
    fitness = confidence.sqrt() * iou**3 * ((iou == best[cell]) & (index >= 0))
    fitness = fitness * (fitness >= fitness.topk(CELLS_PER_FRUIT, dim=1).values[:, -1:])
    top_iou = (iou * (fitness > 0)).amax(1, True).clamp(0.1, 1)
    return fitness / fitness.amax(1, True).clamp(min=1e-20) * top_iou
