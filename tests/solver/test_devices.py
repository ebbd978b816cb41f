"""Other devices must agree with the CPU: the GPU's lane geometry anywhere, and CUDA where there is a GPU."""

import sys
from contextlib import contextmanager

import numpy as np
import pytest

from lane_device import LaneDevice, StrictCpu, all_kernels
from napari_scribbleseg.solver import DeviceError, Rule, Settings, devices, segment, solve
from napari_scribbleseg.solver.one_object import segment_object
from phantoms import random_problem, two_balls

pytestmark = pytest.mark.usefixtures("deep_pyramid")

COSTS = random_problem((20, 30), 3, seed=0)["costs"]


def balls(shape, channels, spacing, method=segment, **changes):
    image, scribbles, _ = two_balls(shape, channels)
    keywords = {"spacing": spacing, "channel_axis": -1 if channels else None}
    return lambda device: method(
        image, scribbles, **keywords, settings=Settings(tolerance=1e-3, **changes), device=device
    )


JOBS = {
    "costs 2D": lambda device: solve(**random_problem((70, 85), 5, seed=1), tolerance=1e-4, device=device),
    "costs 3D": lambda device: solve(**random_problem((9, 22, 35), 3, seed=2), tolerance=1e-4, device=device),
    "rules 2D": lambda device: solve(
        **random_problem((70, 70), 4, seed=3),
        rules=[Rule(1, 2, within=14), Rule(3, (1, 4), penalty=0.3)],
        tolerance=1e-3,
        device=device,
    ),
    "rules 3D": lambda device: solve(
        **random_problem((5, 9, 20), 3, seed=4), rules=[Rule(1, 2)], tolerance=1e-3, device=device
    ),
    "paper 2D": balls((70, 85), 4, (1, 1), model="paper", conditional=True, color_width=4),
    "paper 3D": balls((9, 26, 35), 0, (5, 1, 1), model="paper", smoothness=0.2),
    "default 2D": balls((70, 85), 3, (1, 1)),
    "default 3D": balls((9, 26, 35), 0, (2, 1, 1)),
    "object 2D": balls((50, 55), 3, (1, 1), segment_object),
    "object 3D": balls((7, 26, 35), 0, (2, 1, 1), segment_object),
}


def assert_agree(result, expected):
    assert result.converged
    assert result.history[-1].primal == pytest.approx(expected.history[-1].primal, rel=2e-3)
    assert np.mean(result.labels != expected.labels) < 0.005
    assert np.abs(result.probabilities - expected.probabilities).mean() < 0.005


@contextmanager
def standing_in(gpu):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(devices, "_tested_gpu", lambda: devices.Choice(gpu, "It stands in."))
        yield


def test_every_kernel_agrees_in_the_lane_geometry_of_a_gpu():
    lanes = LaneDevice()
    for job in JOBS.values():
        with standing_in(lanes):
            assert_agree(job("cuda"), job("cpu"))
    assert lanes.kernels_run == set(all_kernels())


@pytest.mark.parametrize("name", JOBS)
def test_the_order_of_lanes_does_not_matter(name):
    results = []
    for seed in 1, 2:
        with standing_in(LaneDevice(seed)):
            results.append(JOBS[name]("cuda"))
    assert np.array_equal(results[0].labels, results[1].labels)
    assert results[0].history[-1].primal == pytest.approx(results[1].history[-1].primal, rel=1e-6)


@pytest.mark.parametrize("name", JOBS)
def test_cuda_agrees_with_the_cpu(name):
    if not pytest.importorskip("cupy").cuda.is_available():
        pytest.skip("there is no GPU")
    result = JOBS[name]("auto")
    assert result.device == "cuda", result.device_reason
    assert_agree(result, JOBS[name]("cpu"))
    assert np.array_equal(JOBS[name]("cuda").labels, result.labels)


def test_without_cupy_auto_says_why_and_cuda_names_the_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "napari_scribbleseg.solver.kernels.cuda", None)
    monkeypatch.setattr(devices, "_tested_gpu", devices._tested_gpu.__wrapped__)
    result = solve(COSTS)
    assert result.device == "cpu"
    assert "CuPy is missing" in result.device_reason
    with pytest.raises(DeviceError, match=r"cuda12.*device 'cpu'"):
        solve(COSTS, device="cuda")


@pytest.mark.parametrize(("error", "cause"), [(MemoryError(), "out of memory"), (RuntimeError("lost"), "lost")])
def test_a_failing_gpu_leaves_the_work_to_the_cpu(error, cause):
    class Failing(LaneDevice):
        def empty(self, *shape):
            raise error

    with standing_in(Failing()):
        result = solve(COSTS)
        assert (result.device, cause in result.device_reason) == ("cpu", True)
        with pytest.raises(DeviceError, match=cause):
            solve(COSTS, device="cuda")


def test_the_phantom_exposes_a_device_that_computes_wrongly():
    class Mirrored(devices.Cpu):
        def to_host(self, array):
            return array[..., ::-1]

    assert devices._solves_phantom(devices.Cpu())
    assert not devices._solves_phantom(Mirrored())


def test_a_dtype_that_a_gpu_lacks_is_converted():
    image, scribbles, _ = two_balls()
    with standing_in(StrictCpu()):
        found = segment(image.astype(np.longdouble), scribbles, device="cuda").labels
    assert np.mean(found != segment(image, scribbles, device="cpu").labels) < 0.001
