import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_scribbleseg import SparseLabels
from napari_scribbleseg.plugin.tiled import TiledArray, paintable

SHAPE = (11, 70, 130)
BOXES = st.tuples(*(st.slices(length) | st.integers(-length, length - 1) for length in SHAPE))


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(BOXES, st.integers(0, 2)), max_size=4), BOXES, st.integers(0, 10))
def test_it_behaves_as_a_numpy_array(writes, box, frame):
    tiled, dense, random = TiledArray(SHAPE, np.uint8), np.zeros(SHAPE, np.uint8), np.random.default_rng(frame)
    places, values = random.choice(dense.size, 9, replace=False), random.integers(0, 3, 9)
    for array in tiled, dense:
        for where, label in writes:
            array[where] = label
        array.put(places, values)
    np.testing.assert_array_equal(tiled, dense)
    np.testing.assert_array_equal(tiled[box], dense[box])
    np.testing.assert_array_equal(tiled[..., frame], dense[..., frame])
    np.testing.assert_array_equal(tiled.take(places - 1 + (places == 0)), dense.take(places - 1 + (places == 0)))
    np.testing.assert_array_equal(tiled.sparse(slice(frame, frame + 1)).dense(), dense[frame : frame + 1])


def test_memory_follows_what_is_painted():
    strokes = paintable(SparseLabels.at((4000,) * 3, (np.array([7, 3999]),) * 3, [1, 300]))
    assert (strokes[7, 7, 7], strokes[-1, -1, -1]) == (1, 300)
    assert 0 < strokes.nbytes < 2**18
    with pytest.raises(ValueError, match="too large to read at once"):
        np.asarray(strokes)
    strokes[7, :10] = strokes[-1, -1, -1] = 0
    assert strokes.nbytes == 0
