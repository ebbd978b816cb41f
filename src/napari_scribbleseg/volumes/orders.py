"""Checks how the user wants a volume segmented."""

from collections.abc import Iterable, Sequence
from os import PathLike

from napari_scribbleseg.io.rules_file import load_rules
from napari_scribbleseg.io.statements import Statement
from napari_scribbleseg.solver.rules.rule import Rule
from napari_scribbleseg.solver.settings import Settings

AnyRules = Iterable[Rule | Statement] | Rule | str | PathLike[str]
DEFAULTS = Settings()


def resolved(rules: AnyRules, ids: Sequence[int], unit: str | None) -> tuple[Rule, ...]:
    """As plain rules, from a file's path, or from a project's statements, which depend on the painted labels."""
    if isinstance(rules, str | PathLike):
        return tuple(load_rules(rules, labels=ids, unit=unit))
    listed = [rules] if isinstance(rules, Rule) else rules
    return tuple(rule for each in listed for rule in (each.rules(set(ids)) if isinstance(each, Statement) else [each]))


def check_background(background: int | None, ids: Sequence[int]) -> None:
    """Refuse a number that would shift the classes for nothing."""
    if background is not None and background not in ids:
        raise ValueError(
            f"The background is the label {background!r}, but the labels are {', '.join(map(str, sorted(ids)))}. "
            "Paint a stroke of it, or name another."
        )
