"""Past a limit, the refusal is clear, and comes before the time or the memory is spent."""

import os
import re
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from napari_scribbleseg import Segmenter, segment, segment_object, solve
from phantoms import two_balls

# Its arrays hold one value each, whatever their shape.
CHILD = """
import math, resource, sys
import numpy as np
from napari_scribbleseg import Rule, drop_specks, learn_rules, segment, segment_object, solve

def flat(*shape):
    return np.broadcast_to(np.uint8(1), shape)

class Unreadable:
    shape, dtype = (4000, 4000, 4000), np.dtype("u1")

def marked(*shape, labels=2):
    strokes = np.zeros(shape, np.uint16)
    strokes.flat[:labels] = np.arange(1, labels + 1)
    return flat(*shape), strokes

resource.setrlimit(resource.RLIMIT_AS, (3 * 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for call in sys.argv[1:]:
    try:
        print("accepted", bool(eval(call)))
    except ValueError as error:
        print(error)
"""
REFUSALS = {
    "segment(Unreadable(), Unreadable())": r"64,000,000,000 pixels.*`segment_volume`",
    "segment_object(Unreadable(), Unreadable())": r"64,000,000,000 pixels.*Crop",
    "drop_specks(Unreadable(), 1)": r"64,000,000,000 pixels.*Crop",
    "solve(flat(2, 4000, 4000, 4000))": r"64,000,000,000 pixels.*Crop",
    "solve(flat(5, 1000, 1000, 1000))": r"5 labels, and the limit at this size is 4\b.*mask",
    "segment(*marked(100, 100, labels=1001))": r"1,001 labels.*1,000.*same label",
    "segment(flat(10**9, 9, 9), flat(9, 9), channel_axis=0)": r"1,000,000,000 channels.*1,024.*`channel_axis`",
    "segment(flat(0, 9, 9), flat(9, 9), channel_axis=0)": r" 0 channels",
    "segment(*marked(200, 200, 200), rules=[Rule(1, 2, within=math.inf)])": r"between 1 and 2.*4,194,304.*shorter",
    "segment(*marked(300, 512, 512), rules=[Rule(1, 2, within=30)])": r"between 1 and 2.*2,822 rows.*1,747.*`sample`",
    "solve(flat(2, 999, 999), rules=[Rule(1, 2, within=r) for r in range(500, 900)])": r"offsets in all.*shorter",
    "solve(flat(2, 9, 9), rules=[Rule(1, 2)] * 10_001)": r"10,001 rules.*groups",
    "Rule(1, 2, footprint=flat(201, 201, 201))": r"8,120,601 pixels.*Crop",
    "learn_rules(np.arange(10**6).reshape(1000, 1000))": r"999,999 labels.*classes",
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the caps")
def test_refusals_come_under_a_cap_on_memory_and_time():
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # Each thread reserves address space.
    command = [sys.executable, "-c", CHILD, *REFUSALS]
    child = subprocess.run(command, env=one_thread, capture_output=True, text=True, check=False)
    assert child.returncode == 0, child.stderr
    for pattern, message in zip(REFUSALS.values(), child.stdout.splitlines(), strict=True):
        assert re.search(pattern, message)


@pytest.fixture
def memory(monkeypatch):
    memory = SimpleNamespace(available=2**40)
    monkeypatch.setattr(pytest.importorskip("psutil"), "virtual_memory", lambda: memory)
    return memory


@pytest.mark.parametrize(
    "method", [segment, segment_object, lambda image, _, **keywords: solve([image, ~image], **keywords)]
)
def test_what_cannot_fit_in_the_free_memory_is_refused_with_the_way_out(memory, method):
    image, scribbles, _ = two_balls((100, 100))
    memory.available = 20 * image.size
    with pytest.raises(ValueError, match=r"GiB are free.*mask.*`segment_volume` or `scribbleseg run`"):
        method(image, scribbles, device="cpu")
    memory.available = 400 * image.size
    assert method(image, scribbles, device="cpu").converged


def test_a_segmenter_is_not_refused_for_what_it_holds_but_for_more_labels(memory):
    image, scribbles, _ = two_balls()
    segmenter = Segmenter(image, device="cpu")
    first = segmenter.update(scribbles).labels
    memory.available = 0
    with pytest.raises(ValueError, match="GiB are free"):
        segmenter.update(np.where(np.eye(*image.shape), 4, scribbles))
    assert np.array_equal(segmenter.update(scribbles).labels, first)
