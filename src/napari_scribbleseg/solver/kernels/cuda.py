"""Runs kernels under CuPy. This is the only file that touches `cupyx.jit`, which is marked experimental."""

from functools import cache
from typing import Any

import cupy
import numpy as np
from cupyx.jit import _compile, _cuda_types, _interface, _internal_types
from numpy.typing import NDArray

from napari_scribbleseg.solver.kernels.binding import Binder, Kernel, checked, is_phased, parameters
from napari_scribbleseg.solver.kernels.lanes import LANES, Floats

_OPTIONS = ("-DCUPY_JIT_MODE", "--std=c++17", "--use_fast_math")

_ENTRY = """
#include <cupy/carray.cuh>
#include <cupy/math_constants.h>
__device__ void add_lanes(double* sum, float value) {{
    for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(0xffffffff, value, distance);
    if (threadIdx.x % 32 == 0) atomicAdd(sum, (double)value);
}}
__device__ void await_blocks(unsigned long long* arrivals, unsigned long long expected) {{
    __syncthreads();
    if (threadIdx.x == 0) {{
        __threadfence();
        atomicAdd(arrivals, 1);
        while (*(volatile unsigned long long*)arrivals < expected);
        __threadfence();
    }}
    __syncthreads();
}}
{body}
extern "C" __global__ void __launch_bounds__({lanes})
entry(long long phases, long long items, unsigned long long* arrivals, {declarations}) {{
    for (long long phase = 0; phase < phases; phase++) {{
        if (phase > 0) await_blocks(arrivals, phase * gridDim.x);
        for (long long item = blockIdx.x; item < items; item += gridDim.x) {call}({leading}item, threadIdx.x, {names});
    }}
}}
"""


class _Spelling(_internal_types.BuiltinFunc):
    """A word of the vocabulary as a C++ expression."""

    def __init__(self, template: str) -> None:
        self._template = template

    def call(self, scope: Any, *arguments: Any) -> Any:
        code = self._template.format(*(_internal_types.Data.init(argument, scope).code for argument in arguments))
        return _internal_types.Data(code, _cuda_types.Scalar(np.float32))


_SPELLINGS = {
    "store": "{}[{}] = {}",
    "store_some": "if ({2} > 0) {0}[{1}] = {3}",
    "accumulate": "add_lanes({} + {}, {})",
    "minimum": "fminf({}, {})",
    "maximum": "fmaxf({}, {})",
    "floor": "floorf({})",
    "sqrt": "sqrtf({})",
    "exp": "expf({})",
    "log": "logf({})",
}
_bind = Binder(
    {word: _Spelling(template) for word, template in _SPELLINGS.items()},
    lambda function: _interface._JitRawKernel(function, "cuda", device=True),
)


def source(kernel: Kernel) -> str:
    """The kernel as CUDA C++, with an entry point named ``entry``. Needs no GPU."""
    leading = [np.int64] * (1 + is_phased(kernel)) + [np.int32]
    kinds = {p.name: _cuda_types.Scalar(p.dtype) for p in parameters(kernel)}
    kinds |= {p.name: _cuda_types.Ptr(kinds[p.name]) for p in parameters(kernel) if p.is_array}
    argument_types = [*map(_cuda_types.Scalar, leading), *kinds.values()]
    body = _compile.transpile(_bind(kernel)._func, ["__device__"], "cuda", argument_types, _cuda_types.void)
    return _ENTRY.format(
        body=body.code,
        lanes=LANES,
        declarations=", ".join(f"{kind} argument{n}" for n, kind in enumerate(kinds.values())),
        call=body.func_name,
        leading="phase, " * is_phased(kernel),
        names=", ".join(f"argument{n}" for n in range(len(kinds))),
    )


@cache
def _compiled(kernel: Kernel, _gpu: int) -> tuple[Any, int]:
    """The function, and how many of its blocks fit on a multiprocessor at once."""
    function = cupy.RawKernel(source(kernel), "entry", _OPTIONS).kernel
    return function, cupy.cuda.driver.occupancyMaxActiveBlocksPerMultiprocessor(function.ptr, LANES, 0)


class Cuda:
    """CuPy's current GPU. An item is a block of threads."""

    name = "cuda"
    xp: Any = cupy

    def __init__(self) -> None:
        properties = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.get_device_id())
        self.model: str = properties["name"].decode()
        self._processors: int = properties["multiProcessorCount"]
        self.width: int = self._processors * properties["maxThreadsPerMultiProcessor"] // LANES

    def run(self, kernel: Kernel, items: int, *arguments: Any, phases: int = 1) -> None:
        """See `Device.run`."""
        if items == 0:
            return
        (launch, resident), typed = _compiled(kernel, cupy.cuda.get_device_id()), checked(kernel, arguments)
        if phases == 1:
            launch((items,), (LANES,), (1, items, 0, *typed))
        else:
            # One cooperative launch runs all phases. Its blocks are all resident, so they can wait for each other.
            blocks, arrivals = min(items, resident * self._processors), cupy.zeros(1, np.uint64)
            launch((blocks,), (LANES,), (phases, items, arrivals, *typed), 0, None, True)

    def empty(self, *shape: int) -> Floats:
        """See `Device.empty`."""
        array: Floats = cupy.empty(shape, np.float32)
        return array

    def to_host(self, array: NDArray[Any]) -> NDArray[Any]:
        """See `Device.to_host`."""
        host: NDArray[Any] = cupy.asnumpy(array)
        return host
