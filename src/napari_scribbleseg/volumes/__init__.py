"""Data larger than memory, block by block on dask, and models that label other images."""
