"""`scribbleseg run`."""

from pathlib import Path
from typing import Annotated

import typer

from napari_scribbleseg.cli import options
from napari_scribbleseg.cli.reporting import UNCONVERGED, explained, progress_bar, say


def run(
    image: Annotated[Path, typer.Argument(exists=True, help="A file, an OME-Zarr folder or a DICOM folder.")],
    scribbles: Annotated[Path, typer.Argument(exists=True, help="A label file with 0 where unmarked, or a project.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A name in .ome.zarr, .tif, .nii.gz or .nrrd.")],
    rules: options.Rules = None,
    memory: options.Memory = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
    background: options.Background = None,
    alike: options.Alike = None,
    single: options.Single = None,
    smoothness: options.Smoothness = None,
    tolerance: options.Tolerance = None,
    spacing: options.Spacing = None,
    series: options.Series = None,
    block_shape: Annotated[
        str | None, typer.Option(metavar="Z,Y,X", help="The size of a block.", show_default="from the memory")
    ] = None,
    device: options.OnDevice = options.Device.AUTO,
) -> None:
    """Label an image of any size from its scribbles. After an interruption, the same command resumes."""
    from napari_scribbleseg.cli.inputs import Painted
    from napari_scribbleseg.volumes.paths import check_apart
    from napari_scribbleseg.volumes.whole import segment_volume

    sides = None if block_shape is None else options.numbers(block_shape, int, "--block-shape")
    with explained():
        check_apart(output, [image, scribbles])
        painted = Painted.open(image, scribbles, series, spacing)
        keywords = painted.keywords(background, rules, alike, single, smoothness=smoothness, tolerance=tolerance)
        with progress_bar("Segmenting") as progress:
            result = segment_volume(
                painted.picture,
                painted.scribbles,
                output,
                **keywords,
                memory=memory,
                block_shape=sides,
                scheduler=scheduler,
                overwrite=overwrite,
                device=device.value,
                progress=progress,
            )
    geometry = painted.picture.geometry
    if geometry.has_time and len(result.frames) < geometry.shape[0]:
        say(f"Only {len(result.frames)} of {geometry.shape[0]} frames have strokes. For the rest, use teach and apply.")
    for rule, pixels in result.violations.items():
        if rule.is_hard:
            say(f"The rule between {rule.label} and {rule.avoid} is broken at {pixels:,} pixels. Check the strokes.")
    typer.echo(result.path)
    if not result.converged:
        say("The labels are written, but they break a hard rule or miss the tolerance.")
        raise typer.Exit(UNCONVERGED)
