"""Segment 2D and 3D images from a few scribbles, in napari or from a script."""

import lazy_loader

# The names in __init__.pyi load on first use, so the solver runs where napari is absent.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
