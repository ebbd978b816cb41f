"""What a layer is to the plugin. Marks live in the layer's metadata, so they outlast a renaming or a closed dock."""

from enum import StrEnum

from napari.layers import Layer

_ROLE_KEY = "scribbleseg_role"


class Role(StrEnum):
    """The kinds of layer that the plugin makes."""

    SCRIBBLES = "Scribbles"
    PREVIEW = "Preview"
    KEPT = "Kept"
    RESULT = "Result"
    MAP = "Map"
    VIOLATIONS = "Violations"
    REGION = "Region"
    SUGGESTION = "Suggestion"

    @property
    def metadata(self) -> dict[str, str]:
        """The metadata that marks a new layer with this role."""
        return {_ROLE_KEY: self.value}


def role_of(layer: Layer) -> Role | None:
    """The role that the plugin gave `layer`, or None for any other layer."""
    role = layer.metadata.get(_ROLE_KEY)
    # A duplicate of one of the solver's layers has the same metadata, but it is editable and the user's.
    if role is None or (role in (Role.PREVIEW, Role.MAP, Role.VIOLATIONS) and layer.editable):
        return None
    return Role(role)
