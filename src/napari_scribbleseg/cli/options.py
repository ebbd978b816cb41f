"""The options that subcommands share."""

from dataclasses import fields
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from napari_scribbleseg.solver.settings import Settings


class Device(StrEnum):
    """Where to solve."""

    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"


def _setting(name: str) -> Any:
    field = next(field for field in fields(Settings) if field.name == name)
    about = field.metadata
    return typer.Option(help=about["help"], min=about["min"], max=about["max"], show_default=str(field.default))


Smoothness = Annotated[float | None, _setting("smoothness")]
Tolerance = Annotated[float | None, _setting("tolerance")]
Alike = Annotated[
    list[int] | None, typer.Option("--alike", metavar="LABEL", help="Its strokes mean all that looks like them.")
]
Single = Annotated[
    list[int] | None,
    typer.Option("--object", metavar="LABEL", help="Its strokes mean only the objects that they touch."),
]
Background = Annotated[
    int | None, typer.Option(metavar="LABEL", help="Write this label as 0, and move those above it down by one.")
]
Rules = Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="A rules file from the dock.")]
Spacing = Annotated[
    str | None, typer.Option(metavar="Z,Y,X", help="The size of a pixel, in the place of what the file states.")
]
Series = Annotated[
    int | None,
    typer.Option(
        help="Which image of a file or DICOM folder that holds several, from 0.", show_default="the project's, or 0"
    ),
]
Memory = Annotated[
    str | None,
    typer.Option(
        metavar="SIZE", help="The most that a process may take, such as 2GiB.", show_default="half of what is free"
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="A dask scheduler, whose workers see the same files.", show_default="threads"),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is there.")]
OnDevice = Annotated[Device, typer.Option(help="Where to solve. auto takes a GPU if one works.")]


def numbers(text: str, kind: type, option: str) -> list[Any]:
    """From numbers with commas between them."""
    try:
        return [kind(part) for part in text.split(",")]
    except ValueError:
        raise typer.BadParameter(
            "Give one number an axis, with commas, such as 64,256,256.", param_hint=option
        ) from None
