"""The default model for images that it never sees whole: blocks of a large volume, and images without strokes."""
