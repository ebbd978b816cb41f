"""The napari plugin. Only `widgets` needs Qt; the rest works on a `ViewerModel` with no window."""
