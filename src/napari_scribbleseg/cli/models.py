"""`scribbleseg teach` and `scribbleseg apply`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from napari_scribbleseg.cli import options
from napari_scribbleseg.cli.reporting import FAILED, UNCONVERGED, explained, progress_bar, say, show

if TYPE_CHECKING:
    from napari_scribbleseg.volumes.batches import Outcome


def teach(
    pairs: Annotated[
        list[Path],
        typer.Argument(
            exists=True, metavar="IMAGE SCRIBBLES...", help="Each image, and then its scribbles or project."
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", dir_okay=False, help="A name in .scribblemodel.")],
    rules: options.Rules = None,
    memory: options.Memory = None,
    overwrite: options.Overwrite = False,
    background: options.Background = None,
    alike: options.Alike = None,
    single: options.Single = None,
    smoothness: options.Smoothness = None,
    tolerance: options.Tolerance = None,
    spacing: options.Spacing = None,
    series: options.Series = None,
) -> None:
    """Teach a model from the scribbles on one image or several."""
    from napari_scribbleseg.cli.inputs import Painted
    from napari_scribbleseg.io.model_file import save_model
    from napari_scribbleseg.volumes import teaching
    from napari_scribbleseg.volumes.paths import check_apart

    if len(pairs) % 2:
        raise typer.BadParameter("Give the scribbles after each image.", param_hint="IMAGE SCRIBBLES")
    with explained():
        check_apart(output, [*pairs, rules])
        if output.exists() and not overwrite:
            raise FileExistsError(f"'{output}' exists. Write elsewhere, or ask to overwrite it.")
        examples = [Painted.open(*pair, series, spacing) for pair in zip(pairs[::2], pairs[1::2], strict=True)]
        keywords = examples[0].keywords(background, rules, alike, single, smoothness=smoothness, tolerance=tolerance)
        keywords["names"] = {label: name for each in reversed(examples) for label, name in each.names.items()}
        with progress_bar("Teaching") as progress:
            given = [(each.picture, each.scribbles) for each in examples]
            model = teaching.teach(given, **keywords, memory=memory, progress=progress)
        save_model(output, model)
    for note in model.notes:
        say(note)
    typer.echo(output.resolve())


def apply(
    model: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="From teach, or from the dock.")],
    images: Annotated[list[Path], typer.Argument(help="Files, or folders that hold them.")],
    output: Annotated[Path, typer.Option("--output", "-o", file_okay=False, help="The folder for the labels.")],
    suffix: Annotated[
        str | None, typer.Option(help=".ome.zarr, .tif, .nii.gz or .nrrd.", show_default="like each image")
    ] = None,
    memory: options.Memory = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
    device: options.OnDevice = options.Device.AUTO,
) -> None:
    """Label many images by a model. A bad file does not stop the rest, and the same command resumes."""
    from napari_scribbleseg.io.model_file import load_model
    from napari_scribbleseg.volumes.batches import apply_to_files

    with explained():
        taught = load_model(model)
        for note in taught.notes:
            say(note)
        with progress_bar("Labelling") as progress:
            outcomes = apply_to_files(
                taught,
                images,
                output,
                suffix=suffix,
                memory=memory,
                scheduler=scheduler,
                overwrite=overwrite,
                device=device.value,
                report=_report,
                progress=progress,
            )
    failures = sum(outcome.error is not None for outcome in outcomes)
    say(f"{len(outcomes) - failures:,} of {len(outcomes):,} images are labelled.")
    if failures or not all(outcome.converged for outcome in outcomes):
        raise typer.Exit(FAILED if failures else UNCONVERGED)


def _report(outcome: "Outcome") -> None:
    unconverged = [] if outcome.converged else ["The labels break a hard rule or miss the tolerance."]
    for message in filter(None, [*outcome.notes, *unconverged, outcome.error]):
        say(f"{outcome.image}: {message}")
    if outcome.error is None:
        show(outcome.output)
