"""The settings of a segmentation, with the limits and help that widgets and the command line show."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Literal, get_args

import numpy as np

Meaning = Literal["object", "alike"]
ModelName = Literal["default", "paper"]


def _about(label: str, text: str, *, advanced: bool = True, **more: Any) -> dict[str, Any]:
    return {"label": label, "help": text, "advanced": advanced, **more}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to segment. No setting depends on the image's dtype, intensity range or unit of length."""

    smoothness: float = field(
        default=1.0,
        metadata=_about(
            "Smoothness",
            "Higher gives shorter, rounder outlines. 1 is what the image suggests.",
            advanced=False,
            min=0.0,
            max=1000.0,
        ),
    )
    meanings: Mapping[int, Meaning] = field(
        default_factory=dict,
        hash=False,
        metadata=_about(
            "Strokes mean",
            "For each label, this object alone or all that look like it. Inferred where not given.",
            advanced=False,
            model="default",
        ),
    )
    tolerance: float = field(
        default=0.01,
        metadata=_about(
            "Tolerance", "Stop when the energy is within this fraction of the best. Lower is slower.", min=1e-6, max=1.0
        ),
    )
    model: ModelName = field(
        default="default",
        metadata=_about("Model", "The default model, or that of Nieuwenhuis and Cremers for colour photographs."),
    )
    color_width: float = field(
        default=1.3,
        metadata=_about(
            "Colour width",
            "How far alike colours may differ, of a range of 255. Infinity leaves position alone.",
            min=0.01,
            max=math.inf,
            model="paper",
        ),
    )
    position_width: float = field(
        default=1.8,
        metadata=_about(
            "Position width",
            "How far strokes count, in distances to the nearest one. Infinity leaves colour alone.",
            min=0.01,
            max=math.inf,
            model="paper",
        ),
    )
    edge_strength: float = field(
        default=5.0,
        metadata=_about(
            "Edge strength", "How strongly outlines are drawn to edges.", min=0.0, max=1000.0, model="paper"
        ),
    )
    conditional: bool = field(
        default=False,
        metadata=_about(
            "Conditional", "Judge colour given the position, without favouring the nearer strokes.", model="paper"
        ),
    )

    @classmethod
    def paper(cls, **changes: Any) -> "Settings":
        """The model and constants of Nieuwenhuis and Cremers (2013), with any changes."""
        return cls(model="paper", **changes)

    def __post_init__(self) -> None:
        for setting in fields(self):
            if "min" in setting.metadata:
                check_range(setting.name, getattr(self, setting.name), setting.metadata["min"], setting.metadata["max"])
        if self.model not in get_args(ModelName):
            raise ValueError(f"`model` is {self.model!r}. Choose 'default' or 'paper'.")
        if not isinstance(self.conditional, bool | np.bool_):
            raise ValueError(f"`conditional` is {self.conditional!r}. Give True or False.")
        if not isinstance(self.meanings, Mapping):
            raise ValueError(f"`meanings` is {self.meanings!r}. Give a dict, such as {{2: 'alike'}}.")
        for label, meaning in self.meanings.items():
            if not isinstance(label, Integral) or meaning not in get_args(Meaning):
                raise ValueError(f"`meanings` has {label!r}: {meaning!r}. Map label numbers to 'object' or 'alike'.")
        object.__setattr__(self, "meanings", dict(self.meanings))


def check_range(name: str, value: object, least: float, most: float) -> None:
    """Refuse all but a number from `least` to `most`."""
    if not isinstance(value, Real) or not least <= float(value) <= most:
        raise ValueError(f"`{name}` is {value!r}. Give a number from {least:g} to {most:g}.")
