"""Images with generated strokes, for File > Open Sample. None needs a download."""
