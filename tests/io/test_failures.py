"""Whatever goes wrong with a file or a disk, the message is clear and nothing is lost."""

import bz2
import gzip
import json
import os
import struct
import subprocess
import sys
import tempfile
import zipfile
import zlib
from contextlib import contextmanager
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import tifffile
import zarr

from napari_scribbleseg import (
    Geometry,
    Picture,
    Project,
    Rule,
    SparseLabels,
    save_project,
    save_rules,
    write_csv,
    write_labels,
    write_nnunet_case,
)
from sample_files import volume, write_ome_zarr, write_series

resource = pytest.importorskip("resource")

NOBODY = 65534
NRRD = "NRRD0004\ntype: short\nendian: big\ndimension: 3\nsizes: {0} {0} {0}\nencoding: {1}\n\n"

# The cap on the address space is far above what reading takes, so that the peak tells what was really touched.
READ_UNDER_A_CAP = """
import json, pathlib, resource, sys, time
from napari_scribbleseg import load_project, read_image

resource.setrlimit(resource.RLIMIT_AS, (2**33, 2**33))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        outcome = load_project(path).scribbles.dense() if path.suffix == ".scribbleseg" else read_image(path).channels
        outcome = f"read {outcome.shape}"
    except ValueError as error:
        outcome = str(error)
    peak = int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 2**10
    print(json.dumps([path.name, outcome, peak]))
"""

# Dies with everything written, just before that would take the place of the old files.
KILLED_WRITES = """
import os, pathlib, signal, sys
sys.path[:0] = sys.argv[2:]
from test_failures import WRITES

os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
for name, write in WRITES.items():
    if os.fork() == 0:
        write(pathlib.Path(sys.argv[1], name), 2)
        os._exit(0)
    assert os.WIFSIGNALED(os.wait()[1])
"""


def declare_huge_arrays(folder, side):
    """Files of a few bytes that declare about `side` cubed pixels."""
    header = nibabel.Nifti1Header()
    header.set_data_shape((side,) * 3)
    header.set_data_dtype("i2")
    (folder / f"{side}.nii").write_bytes(header.binaryblock + bytes(100))
    (folder / f"{side}.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(100)))
    for encoding, pack in ("raw", bytes), ("gzip", gzip.compress), ("bzip2", bz2.compress), ("text", bytes):
        (folder / f"{side}-{encoding}.nrrd").write_bytes(NRRD.format(side, encoding).encode() + pack(b"1 " * 50))
    width, plane = int(side**1.5), np.ones((8, 8), np.uint16)
    for compression in "none", "zlib":
        tifffile.imwrite(path := folder / f"{side}-{compression}.tif", plane, metadata=None, compression=compression)
        with tifffile.TiffFile(path, mode="r+") as file:
            for tag in "ImageWidth", "ImageLength", "RowsPerStrip":
                file.pages.first.tags[tag].overwrite(width)
    planes = side**3 // plane.size
    pixels = f'DimensionOrder="XYZCT" Type="uint16" SizeX="8" SizeY="8" SizeZ="{planes}" SizeC="1" SizeT="1"'
    for kind, text in {
        "imagej": f"ImageJ=1.11a\nimages={planes}\nslices={planes}\n",
        "shaped": json.dumps({"shape": [planes, 8, 8], "truncated": True}),
        "ome": f'<?xml version="1.0"?><OME><Image><Pixels {pixels}><TiffData/></Pixels></Image></OME>',
    }.items():
        tifffile.imwrite(folder / f"{side}-{kind}.tif", plane, description=text, metadata=None)
    chunks = [(b"IHDR", struct.pack(">IIBBBBB", width, width, 16, 0, 0, 0, 0)), (b"IDAT", zlib.compress(bytes(99)))]
    (folder / f"{side}.png").write_bytes(
        b"\x89PNG\r\n\x1a\n"
        + b"".join(struct.pack(">I", len(b)) + a + b + struct.pack(">I", zlib.crc32(a + b)) for a, b in chunks)
    )
    for kind, fields in {
        "frames": {"NumberOfFrames": min(planes, 2**31 - 1)},
        "wide": dict.fromkeys(["Rows", "Columns"], min(width * 2 // 3, 2**16 - 1)),
    }.items():
        for syntax in None, pydicom.uid.RLELossless:
            (path,) = write_series(folder / f"{side}-{kind}-{bool(syntax)}", volume((1, 8, 8))).iterdir()
            file = pydicom.dcmread(path)
            if syntax:
                file.compress(syntax)
            file.update(fields)
            file.save_as(path)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a process its own peak")
def test_small_files_that_declare_huge_arrays_are_refused_without_taking_the_memory(tmp_path):
    for side in 1000, 30000:  # one that the memory could hold, and one that none could
        declare_huge_arrays(tmp_path, side)
    shape = (30000,) * 3
    zarr.create_array(tmp_path / "array.zarr", shape=shape, chunks=(1, 1, 1), dtype="u2")
    zarr.create_array(tmp_path / "chunk.zarr", shape=(4, 4, 9), chunks=shape, dtype="u2")
    level = write_ome_zarr(tmp_path / "a.ome.zarr", volume(), "zyx") / "s0" / ".zarray"
    level.write_text(json.dumps(json.loads(level.read_text()) | {"shape": [2**40] * 3}))
    empty = SparseLabels.from_bytes(shape, b"")
    save_project(tmp_path / "a.scribbleseg", Project(geometry=Geometry.plain(shape), scribbles=empty))
    with zipfile.ZipFile(tmp_path / "b.scribbleseg", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("project.json", bytes(2**20))
    output = subprocess.run([sys.executable, "-c", READ_UNDER_A_CAP, tmp_path], stdout=subprocess.PIPE, check=True)
    outcomes = list(map(json.loads, output.stdout.splitlines()))
    assert len(outcomes) == len(list(tmp_path.iterdir()))
    for name, message, peak_mib in outcomes:
        assert message.startswith(("Cannot", "An array of shape")), name
        assert peak_mib < 500, name


def noise(seed):
    return np.random.default_rng(seed).integers(1, 200, (4, 40, 40))


PLAIN = Geometry.plain(noise(0).shape)
WRITES = {
    **dict.fromkeys(
        ["a.tif", "a.ome.tif", "a.nii", "a.nii.gz", "a.nrrd"], lambda path, seed: write_labels(path, noise(seed))
    ),
    "a.csv": lambda path, seed: write_csv(path, {"value": noise(seed).ravel().tolist()}),
    "a.json": lambda path, seed: save_rules(path, [Rule(1, 2, within=n, penalty=seed) for n in range(1, 60)]),
    "a.scribbleseg": lambda path, seed: save_project(
        path, Project(geometry=PLAIN, scribbles=SparseLabels.of(noise(seed)))
    ),
    "nnunet": lambda path, seed: write_nnunet_case(
        path, "a", Picture(np.full((1, 4, 40, 40), seed, "u1"), PLAIN), noise(seed)
    ),
}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@contextmanager
def full_disk(_):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@contextmanager
def read_only(paths):
    """No permission stops root, so the test then acts as a user without rights."""
    user = os.geteuid()
    for path in paths:
        path.chmod(0o555)
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)
        for path in paths:
            path.chmod(0o755)


def read_only_folder(folder):
    return read_only([folder, *folder.rglob("*/")])


def read_only_files(folder):
    for path in folder, *folder.rglob("*/"):
        path.chmod(0o777)
    return read_only(contents(folder))


@pytest.mark.parametrize("trouble", [full_disk, read_only_folder, read_only_files])
@pytest.mark.parametrize("name", WRITES)
def test_a_failed_write_says_why_and_changes_nothing(name, trouble):
    with tempfile.TemporaryDirectory() as place:  # pytest's own folders are closed to other users
        folder = Path(place)
        WRITES[name](folder / name, 1)
        before = contents(folder)
        with (
            pytest.raises(OSError, match=rf"Cannot write '[^']*{name}[^']*'\. [\w ]+\. Nothing was changed"),
            trouble(folder),
        ):
            WRITES[name](folder / name, 2)
        assert contents(folder) == before


def test_a_killed_write_leaves_the_old_file(tmp_path):
    for name, write in WRITES.items():
        write(tmp_path / name, 1)
    before = contents(tmp_path)
    subprocess.run([sys.executable, "-c", KILLED_WRITES, tmp_path, *Path(__file__).parents[:2]], check=True)
    assert contents(tmp_path).items() > before.items()


def test_a_replaced_file_keeps_its_permissions_and_a_link_stays_one(tmp_path):
    (tmp_path / "private").touch(0o600)
    (tmp_path / "a.nii").symlink_to("private")
    write_labels(tmp_path / "a.nii", noise(0))
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600
    np.testing.assert_array_equal(nibabel.load(tmp_path / "a.nii").get_fdata().T, noise(0))
