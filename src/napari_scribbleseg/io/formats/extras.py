"""What an export says beyond its format's own fields, as one line of JSON."""

import json
from collections.abc import Mapping
from typing import Self

from napari_scribbleseg.io.geometry import Placement
from napari_scribbleseg.io.records import Record

_KEY = "scribbleseg"


class Extras(Record):
    """Label names, and the placement for a format that has none."""

    label_names: Mapping[int, str] | None = None
    placement: Placement | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Empty for any text that `line` did not write."""
        return cls.model_validate(json.loads(text)[_KEY]) if text.startswith(f'{{"{_KEY}":') else cls()

    @property
    def line(self) -> str:
        """In ASCII, which every format's header can hold."""
        return json.dumps({_KEY: self.model_dump(mode="json", exclude_none=True)})
