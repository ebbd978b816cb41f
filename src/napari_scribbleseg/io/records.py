"""Checked, frozen records, and the versioned JSON files that hold them."""

import json
import reprlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from napari_scribbleseg.io.atomic import replacing

MOST_BYTES_OF_TEXT = 32 * 2**20


class Record(BaseModel):
    """Frozen fields. An unknown one is an error, since it is most likely misspelt."""

    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="strings")

    def changed(self, **changes: Any) -> Self:
        """A copy with other values, checked as the first ones were."""
        return type(self)(**dict(self) | changes)


class Document(Record):
    """A record that is a whole file."""

    FORMAT: ClassVar[str]
    VERSION: ClassVar[int]

    @classmethod
    def read(cls, path: Path) -> Self:
        """Raises ValueError, with the place and the cause, unless the file is sound throughout."""
        with path.open("rb") as file, loading(path):
            return cls.parse(file.read(MOST_BYTES_OF_TEXT + 1))

    @classmethod
    def parse(cls, content: bytes) -> Self:
        """The inverse of `text`."""
        return cls.model_validate(cls._without_header(_parse(content)))

    @property
    def text(self) -> str:
        """As JSON, after the format's name and version."""
        fields = json.loads(self.model_dump_json(exclude_none=True))
        return json.dumps({"format": self.FORMAT, "version": self.VERSION, **fields}, indent=2, ensure_ascii=False)

    def write(self, path: Path) -> None:
        """Replace the file in one step."""
        with replacing(path) as draft:
            draft.write_text(f"{self.text}\n", encoding="utf-8")

    @classmethod
    def _without_header(cls, content: Any) -> Any:
        if not isinstance(content, dict) or str(content.pop("format", "")).lower() != cls.FORMAT:
            raise ValueError(f'It lacks "format": "{cls.FORMAT}", so it is another kind of file.')
        version = content.pop("version", None)
        if type(version) is not int or version < 1:
            raise ValueError(f'Its "version" is missing or no whole number. The present one is {cls.VERSION}.')
        if version > cls.VERSION:
            raise ValueError(
                f"It has version {version}, and this release reads up to {cls.VERSION}. Update napari-scribbleseg."
            )
        return content


@contextmanager
def loading(path: Path) -> Iterator[None]:
    """Put the file's name before the message of any ValueError."""
    try:
        yield
    except ValidationError as error:
        raise ValueError(f"Cannot load '{path.name}'. {explain(error)}") from error
    except ValueError as error:
        raise ValueError(f"Cannot load '{path.name}'. {error}") from error


def explain(error: ValidationError) -> str:
    """The first fault in words, with its place. Entries of a list count from 1."""
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")  # a misspelling causes others
    place = " > ".join(f"entry {part + 1}" if isinstance(part, int) else part for part in fault["loc"])
    cause = {
        "extra_forbidden": "There is no such field. Check its spelling.",
        "missing": "This field is missing.",
        "value_error": fault["msg"].removeprefix("Value error, "),
    }.get(fault["type"], f"{fault['msg']}, but it is {reprlib.repr(fault['input'])}.")
    return f"At {place}: {cause}" if place else cause


def _parse(content: bytes) -> Any:
    if len(content) > MOST_BYTES_OF_TEXT:
        raise ValueError(f"It is larger than {MOST_BYTES_OF_TEXT // 2**20} MiB, so it is another kind of file.")
    try:
        return json.loads(content, object_pairs_hook=_lower_case_keys)
    except UnicodeDecodeError as error:
        raise ValueError("It is not UTF-8 text. If you edited it, save it again as UTF-8.") from error
    except json.JSONDecodeError as error:
        raise ValueError(
            f"It is cut short or is not JSON at line {error.lineno}, column {error.colno} ({error.msg}). "
            "Mend it in a text editor, or use another copy."
        ) from error
    except RecursionError as error:
        raise ValueError("Its brackets nest too deeply, so it is damaged. Use another copy.") from error


def _lower_case_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key.lower() for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f'It gives "{key}" twice in one place. Delete the one that you do not mean.')
    return {key.lower(): value for key, value in pairs}
