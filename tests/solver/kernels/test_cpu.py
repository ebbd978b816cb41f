import os
import subprocess
import sys

import numpy as np
import pytest

from napari_scribbleseg.solver.kernels.cpu import Cpu
from napari_scribbleseg.solver.kernels.lanes import LANES, STRIDE, Floats, Ints, exp, load_some, log, store_some


def _functions(item: int, lane: int, values: Floats, count: int, exponentials: Floats, logarithms: Floats) -> None:
    for i in range(lane, count, STRIDE):
        power = exp(load_some(values, i, count - i))
        store_some(exponentials, i, count - i, power)
        store_some(logarithms, i, count - i, log(power))


def test_exp_and_log_are_accurate_and_write_nothing_past_the_end():
    values = np.linspace(-80, 80, 1001, dtype=np.float32)
    exponentials, logarithms = np.full((2, 1024), -1, np.float32)
    Cpu().run(_functions, 1, values, len(values), exponentials, logarithms)
    np.testing.assert_allclose(exponentials[:1001], np.exp(values), rtol=1e-5)
    np.testing.assert_allclose(logarithms[:1001], values, rtol=1e-6, atol=1e-6)
    assert (exponentials[1001:] == -1).all()


def _pass_on(phase: int, item: int, lane: int, items: int, tokens: Ints) -> None:
    for _ in range(lane, 1, LANES):
        tokens[(phase + 1) % 2 * items + item] = tokens[phase % 2 * items + (item + 1) % items] + 1


def test_each_phase_sees_all_of_the_last():
    tokens = np.tile(np.arange(37), 2)
    Cpu().run(_pass_on, 37, 37, tokens, phases=5000)
    assert np.array_equal(tokens[:37], np.roll(np.arange(37), -5000) + 5000)


@pytest.mark.parametrize("tokens", [np.zeros(4, np.int32), np.zeros(8, np.int64)[::2]])
def test_a_wrong_array_never_reaches_a_kernel(tokens):
    with pytest.raises(TypeError, match="contiguous int64"):
        Cpu().run(_pass_on, 2, 2, tokens)


def test_a_second_process_compiles_nothing_even_for_other_labels_and_dimensions():
    from napari_scribbleseg.solver import solve

    solve(np.random.default_rng(0).random((2, 200, 200)), device="cpu")  # Large enough to be coarsened.
    script = "import numpy, napari_scribbleseg as s; s.solve(numpy.random.rand(7, 9, 40, 40), device='cpu')"
    environment = os.environ | {"NUMBA_DEBUG_CACHE": "1"}
    output = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
    assert "data loaded" in output.stdout
    assert "data saved" not in output.stdout
