"""The small networks that weigh the terms. tests/benchmarks/object_fit.py fits them and writes weights.json."""

import json
from functools import cache
from importlib.resources import files

import numpy as np

from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import STRIDE, Floats, load_some, maximum, store_some
from napari_scribbleseg.solver.tiles import TILE


@cache
def networks() -> list[Floats]:
    """One for each round, with a row for each ReLU unit: a weight for each term, a bias, and the unit's own weight."""
    rounds = json.loads(files(__package__).joinpath("weights.json").read_bytes())
    return [np.array(rows, np.float32) for rows in rounds]


def log_odds(device: Device, network: Floats, terms: Floats) -> Floats:
    """For the object against its background, from volumes of terms."""
    odds, weights = device.empty(*terms.shape[1:]), device.xp.asarray(network)
    device.run(_evaluate, -(-odds.size // TILE), terms, len(terms), odds.size, weights, len(network), odds)
    return odds


def _evaluate(
    item: int, lane: int, terms: Floats, count: int, cells: int, weights: Floats, units: int, odds: Floats
) -> None:
    for i in range(item * TILE + lane, min((item + 1) * TILE, cells), STRIDE):
        total = 0.0
        for row in range(0, units * (count + 2), count + 2):
            activation = weights[row + count]
            for term in range(count):
                activation += weights[row + term] * load_some(terms, term * cells + i, cells - i)
            total += weights[row + count + 1] * maximum(activation, 0)
        store_some(odds, i, cells - i, total)
