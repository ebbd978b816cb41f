"""Every kernel compiles for CUDA. This needs CuPy and NVRTC, but no GPU."""

import os
from pathlib import Path

import pytest

from lane_device import all_kernels

if not os.environ.get("CI"):
    pytest.importorskip("cupy")


@pytest.mark.parametrize("kernel", all_kernels(), ids=lambda kernel: kernel.__name__)
def test_kernel_compiles_to_a_cubin(kernel):
    import cupy
    from cuda.core import Program, ProgramOptions
    from cuda.pathfinder import find_nvidia_header_directory

    from napari_scribbleseg.solver.kernels.cuda import source

    headers = Path(cupy.__file__).parent / "_core" / "include"
    libraries = [headers / "cupy" / "_cccl" / name for name in ("cub", "thrust", "libcudacxx")]
    options = ProgramOptions(
        arch="sm_80",
        std="c++17",
        define_macro="CUPY_JIT_MODE",
        use_fast_math=True,
        device_as_default_execution_space=True,
        include_path=[*map(str, [headers, *libraries]), find_nvidia_header_directory("cudart")],
    )
    assert Program(source(kernel), "c++", options).compile("cubin").code.startswith(b"\x7fELF")
