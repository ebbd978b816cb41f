"""One module for each image format, with ``read(path, series)`` and, if it can be written, ``write(path, picture)``."""
