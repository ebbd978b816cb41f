"""Files, and the records that they hold. Needs neither napari nor Qt."""
