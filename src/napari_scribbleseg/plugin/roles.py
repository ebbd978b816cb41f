"""What a layer is to the plugin. Marks live in the layer's metadata, so they outlast a renaming or a closed dock."""

from enum import StrEnum

from napari.layers import Labels, Layer

DEFAULT_BACKGROUND = 1
_ROLE_KEY = "scribbleseg_role"
_BACKGROUND_KEY = "scribbleseg_background"


class Role(StrEnum):
    """The kinds of layer that the plugin makes."""

    SCRIBBLES = "Scribbles"
    PREVIEW = "Preview"
    KEPT = "Kept"
    MAP = "Map"

    @property
    def metadata(self) -> dict[str, str]:
        """The metadata that marks a new layer with this role."""
        return {_ROLE_KEY: self.value}


def role_of(layer: Layer) -> Role | None:
    """The role that the plugin gave `layer`, or None for any other layer."""
    role = layer.metadata.get(_ROLE_KEY)
    # A duplicate of one of the solver's layers has the same metadata, but it is editable and the user's.
    if role is None or (role in (Role.PREVIEW, Role.MAP) and layer.editable):
        return None
    return Role(role)


def background_of(scribbles: Labels) -> int | None:
    """The label that Keep leaves out, or None if every label is kept."""
    background: int | None = scribbles.metadata.get(_BACKGROUND_KEY, DEFAULT_BACKGROUND)
    return background


def mark_background(scribbles: Labels, label: int | None) -> None:
    """Say which label of `scribbles` is the background."""
    scribbles.metadata[_BACKGROUND_KEY] = label
