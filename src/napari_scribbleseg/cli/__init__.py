"""The `scribbleseg` command. Each subcommand imports its work only when it runs, so that --help is quick."""

import typer

from napari_scribbleseg.cli.demo import demo
from napari_scribbleseg.cli.models import apply, teach
from napari_scribbleseg.cli.run import run

# A traceback's local variables could show pixels or a patient's name.
app = typer.Typer(
    help="Segment 2D and 3D images from a few scribbles.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_show_locals=False,
)
for command in demo, run, teach, apply:
    app.command()(command)
