"""The manual's build: `sphinx-build -W docs build/manual`."""

from importlib import metadata

from sphinx.ext.napoleon import Config, NumpyDocstring

project = html_title = "napari-scribbleseg"
release = metadata.version(project)
extensions = ["myst_parser", "sphinx.ext.autodoc"]

myst_heading_anchors = 3
default_role = "literal"
highlight_language = "text"
smartquotes = False
toc_object_entries_show_parents = "hide"

autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_default_options = {"exclude-members": "model_config"}
add_module_names = False

html_theme = "furo"
html_show_copyright = False
html_show_sourcelink = False


def read_numpy_style(_app, _what, _name, _object, _options, lines):
    """As if each were a function's. In an attribute's, napoleon takes the words before a colon for a type."""
    lines[:] = NumpyDocstring(lines, Config(napoleon_use_ivar=True), what="function").lines()


def setup(app):
    app.connect("autodoc-process-docstring", read_numpy_style)
