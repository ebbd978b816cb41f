"""Single objects from the cases, with generated strokes in six styles. The object is 2, and its background 1."""

from functools import partial

import numpy as np
from case_files import Case, read_set
from scipy import ndimage as ndi
from skimage import draw, measure, morphology

from napari_scribbleseg import segment_object

# By set: the labels that make up an object, and its least size. Each connected region of them is one.
KINDS = {
    "neurons-tem": ((1, 3), 300),
    "axons-sem": ((3,), 100),
    "histology": ((2,), 100),
    "nuclei": ((2,), 60),
    "ovary": ((4,), 300),
    "phase-contrast": ((2,), 100),
    "ultrasound": ((2,), 1000),
    "grabcut": ((2,), 1000),
    "graz": ((2,), 1000),
    "heart-mri": ((4,), 300),
    "nuclei-3d": ((2,), 300),
    "organ-ct": ((2,), 1000),
    "tumour-mri": ((2, 3), 1000),
    "generated": ((2,), 100),
}
MOST_CASES = 16


def depth_of(region):
    return ndi.distance_transform_edt(np.pad(region, 1))[1:-1, 1:-1]


def ring(inside, _rng, gaps=False):
    """A line along the object's middle, and background 20 pixels outside it: all round, or in four arcs."""
    depth = depth_of(inside)
    middle = ndi.binary_dilation(morphology.skeletonize(depth >= depth.max() / 2))
    around = abs(ndi.distance_transform_edt(~inside) - 20) < 1.5
    angles = np.arctan2(*(axis - axis[inside].mean() for axis in np.indices(inside.shape)))
    return middle, around & (np.cos(4 * angles) > 0.5) if gaps else around


def _line(room, start, reach, rng):
    """Three pixels wide: the longest of a few straight lines through `start` that stay in the room."""
    best = np.zeros_like(room)
    for angle in rng.uniform(0, np.pi, 4):
        offset, line = reach * np.array([np.sin(angle), np.cos(angle)]), np.zeros_like(room)
        for end in np.rint([start + offset, start - offset]).astype(int).clip(0, np.array(room.shape) - 1):
            pixels = np.array(draw.line(*start, *end))
            line[tuple(pixels[:, np.logical_and.accumulate(room[tuple(pixels)])])] = True
        best = max(best, line, key=np.count_nonzero)
    return ndi.binary_dilation(best)


def lines(inside, rng, own, others, reach, farthest, clearance=6):
    """So many straight strokes in the object, and around it up to `farthest` pixels away, each apart from the last."""
    depth, away = depth_of(inside), ndi.distance_transform_edt(~inside)
    rooms = depth >= min(clearance, 0.5 * depth.max()), (away >= clearance - 1) & (away < farthest + depth.max() / 2)
    strokes = np.zeros((2, *inside.shape), bool)
    for painted, room, count, length in zip(strokes, rooms, (own, others), reach, strict=True):
        places, starts = np.argwhere(room), []
        for _ in range(rng.integers(*count, endpoint=True)):
            choices = rng.choice(places, 4)
            starts.append(max(choices, key=lambda at: min((np.hypot(*(at - s)) for s in starts), default=0)))
            painted |= _line(room, starts[-1], length, rng)
    return strokes


STYLES = {
    "ring": ring,
    "arcs": partial(ring, gaps=True),
    "lines": partial(lines, own=(1, 1), others=(1, 5), reach=(40, 15), farthest=25),
    "dabs": partial(lines, own=(1, 1), others=(2, 4), reach=(3, 5), farthest=25),
    "far": partial(lines, own=(1, 3), others=(1, 4), reach=(50, 50), farthest=300),
    "close": partial(lines, own=(2, 5), others=(3, 8), reach=(15, 15), farthest=5, clearance=3),
}


def clear_shapes(rng):
    """Plain objects on a plain ground, round or long, in 2D or 3D, with any contrast, blur and noise."""
    shape = (40, 80, 80) if rng.random() < 0.25 else (256, 256)
    places, objects = np.indices(shape).reshape(len(shape), -1).T, np.zeros(shape, np.uint8)
    size, is_long = np.exp(rng.uniform(np.log(5), np.log(min(shape) / 3.5))), rng.random() < 0.3
    for number in range(1, rng.integers(2, 12)):
        turn = np.linalg.qr(rng.normal(size=(len(shape),) * 2))[0]
        radii = size * np.exp(rng.normal(0, 0.2, len(shape))) * ([6, 0.7, 0.7][: len(shape)] if is_long else 1)
        inside = np.linalg.norm((places - rng.uniform(0, shape)) @ turn / radii, rng.choice([2, 2, 4]), axis=1) < 1
        if not ndi.maximum_filter(objects, 5).ravel()[inside].any():
            objects.flat[inside] = number
    greys = np.append(0, rng.choice([-1, 1]) * (1 + rng.choice([0, 0.5]) * rng.uniform(-1, 1, objects.max())))
    image = ndi.gaussian_filter(greys[objects], rng.choice([0, 0, 1, 2])) + rng.normal(0, rng.random() ** 2 / 2, shape)
    return Case(image.astype(np.float32), None, 1 + (objects > 0), (1.0,) * len(shape), objects)


def objects_of(root, name):
    """Each as its case, the case's numbered regions, and its number."""
    rng, (labels, least) = np.random.default_rng(0), KINDS[name]
    found = []
    for case in [clear_shapes(rng) for _ in range(60)] if name == "generated" else read_set(root / name, MOST_CASES):
        regions = measure.label(np.isin(case.truth, labels), connectivity=1) if case.objects is None else case.objects
        sizes = np.bincount(regions.ravel())
        found += [(case, regions, n) for n in np.flatnonzero((sizes >= least) & (sizes < regions.size / 2)) if n]
    return found


def painted(objects, count, style, rng):
    """About `count` cases of one object each. In a volume, the strokes lie on the object's largest slice."""
    for index in rng.permutation(max(len(objects), count))[:count] % len(objects):
        case, regions, number = objects[index]
        inside = regions == number
        planes = inside.reshape(-1, *inside.shape[-2:])
        scribbles, largest = np.zeros(planes.shape, np.uint8), planes.sum(axis=(1, 2)).argmax()
        own, others = STYLES[style](planes[largest], rng)
        scribbles[largest] = np.where(planes[largest], 2 * own, others)
        if np.unique(scribbles[largest]).size == 3:
            truth = (case.truth > 0) * (1 + inside).astype(np.uint8)
            yield Case(case.image, scribbles.reshape(inside.shape), truth, case.spacing)


def dice_of(case, labels=None):
    """The object's alone, in these labels or else in those of `segment_object`."""
    if labels is None:
        labels = segment_object(case.image, case.scribbles, **case.geometry, device="cpu").labels
    return case.dice_by_label(labels)[-1]
