"""`python -m napari_scribbleseg.cli`."""

from napari_scribbleseg.cli import app

app(prog_name="scribbleseg")
