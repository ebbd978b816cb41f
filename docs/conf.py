"""The manual's build: `sphinx-build -W docs build/manual`."""

from importlib import metadata

project = html_title = "napari-scribbleseg"
release = metadata.version(project)
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_heading_anchors = 3
default_role = "literal"
highlight_language = "text"
smartquotes = False
toc_object_entries_show_parents = "hide"

autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_default_options = {"exclude-members": "model_config"}
napoleon_use_ivar = True

html_theme = "furo"
html_show_copyright = False
html_show_sourcelink = False
