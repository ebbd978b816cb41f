"""The dock and its panels: views of a `Controller`, which holds the state."""
