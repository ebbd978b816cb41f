"""A device that runs kernels on the CPU as a GPU would: one element a lane, and the lanes in any order."""

import importlib
import inspect
import pkgutil
from functools import cache

import numba
import numpy as np

from napari_scribbleseg import solver
from napari_scribbleseg.solver.kernels.binding import Binder, checked, is_phased
from napari_scribbleseg.solver.kernels.cpu import Cpu
from napari_scribbleseg.solver.kernels.lanes import LANES
from strict_arrays import Strict, StrictModule

_bind = Binder({}, numba.njit(error_model="numpy", boundscheck=True, no_cpython_wrapper=True, no_cfunc_wrapper=True))


def all_kernels():
    """Every function in the solver that takes a lane after its item."""
    names = [m.name for m in pkgutil.walk_packages(solver.__path__, f"{solver.__name__}.") if ".kernels" not in m.name]
    return [
        function
        for name in names
        for function in vars(importlib.import_module(name)).values()
        if inspect.isfunction(function) and function.__module__ == name and "lane" in function.__code__.co_varnames[1:3]
    ]


@cache
def _launcher(kernel):
    body, phased = _bind(kernel), is_phased(kernel)

    @numba.njit
    def launch(phases, order, arguments):
        for phase in range(phases):
            for thread in order:
                if phased:
                    body(phase, thread // LANES, thread % LANES, *arguments)
                else:
                    body(thread // LANES, thread % LANES, *arguments)

    return launch


class LaneDevice:
    """Checks array bounds, and fills new arrays with rubbish. A race, or reading that, makes the seed matter."""

    name = "lanes"
    xp = StrictModule()
    width = 8

    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
        self.kernels_run = set()
        self._rubbish = 0 if seed % 2 else np.nan

    def run(self, kernel, items, *arguments, phases=1):
        self.kernels_run.add(kernel)
        flat = tuple(a.values.ravel() if a.ndim else a for a in checked(kernel, arguments))
        _launcher(kernel)(phases, self.rng.permutation(items * LANES), flat)

    def empty(self, *shape):
        return Strict(np.full(shape, self._rubbish, np.float32))

    def to_host(self, array):
        return array.values if isinstance(array, Strict) else array


class StrictCpu(LaneDevice):
    """Holds arrays to a GPU's rules, but runs the CPU's kernels, which need no second compilation."""

    def run(self, kernel, items, *arguments, phases=1):
        Cpu().run(kernel, items, *(a.values if a.ndim else a for a in checked(kernel, arguments)), phases=phases)

    def empty(self, *shape):
        return Strict(Cpu().empty(*shape))
