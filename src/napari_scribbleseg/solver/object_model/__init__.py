"""The model for one object: where its outline runs, from barriers, distances and looks."""
