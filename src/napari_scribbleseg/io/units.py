"""Units of length and time, as files spell them."""

from threading import Lock

import pint

_loading = Lock()  # pint fills its registry at the first use, and meanwhile other threads would find no units.


def known_unit(text: object, like: str) -> str | None:
    """The full name of a unit that measures the same as `like`, or None if `text` is no such unit."""
    registry, given = pint.get_application_registry(), str(text).strip()
    with _loading:
        registry.Unit(like)
    for name in (spelling.replace("micron", "micrometer") for spelling in (given, given.lower())):
        # pint evaluates expressions, which a file must not make it do.
        if name.isalpha() and registry.parse_unit_name(name) and registry.Unit(name).is_compatible_with(like):
            return str(registry.Unit(name))
    return None


def convert(value: float, unit: str, to: str) -> float:
    """`value` in another unit, without the factor's rounding error."""
    return float(f"{pint.Quantity(value, unit).m_as(to):.14g}")


def symbol(unit: str) -> str:
    """Such as "µm", with the micro sign that OME's schema has, and not the Greek letter."""
    return f"{pint.Unit(unit):~}".replace("\N{GREEK SMALL LETTER MU}", "\N{MICRO SIGN}")
