"""`scribbleseg demo`."""

import tempfile
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from napari_scribbleseg.plugin.display import why_no_window


class Sample(StrEnum):
    """The samples in the manifest."""

    TISSUE = "2d"
    CELLS = "3d"
    FIBRES = "rules"


def demo(
    sample: Annotated[
        Sample, typer.Option(help="Stained tissue, cells in 3D, or nerve fibres that a rule repairs.")
    ] = Sample.TISSUE,
    output: Annotated[
        Path | None, typer.Option(file_okay=False, help="Write the result to this folder and open no window.")
    ] = None,
) -> None:
    """Open napari with a sample, its strokes and the dock. With no display, write the labels and an overlay."""
    from napari_scribbleseg.plugin.demo import run_window, write_files  # slow to import, and --help needs none of it

    key = f"sample_{sample}"
    if output is None:
        reason = why_no_window()
        if reason is None:
            run_window(key)
            return
        typer.echo(f"{reason}\nWriting the result to files instead.", err=True)
        output = Path(tempfile.mkdtemp(prefix="scribbleseg-demo-"))
    try:
        output.mkdir(parents=True, exist_ok=True)
        typer.echo("Segmenting. After an install, the first run also compiles the solver.", err=True)
        paths = write_files(key, output)
    except OSError as error:
        raise typer.BadParameter(f"{error}. Choose a folder that you can write to.", param_hint="--output") from error
    for path in paths:
        typer.echo(path.resolve())
