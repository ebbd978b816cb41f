"""Refusals of work that this machine cannot finish."""

import math

from napari_scribbleseg.solver.region import Region
from napari_scribbleseg.solver.rules.terms import Terms

MOST_RULE_WORK = 2**37


def check_memory(region: Region, bytes_a_pixel: float) -> None:
    """Refuse a solve on the CPU that the system would kill."""
    try:
        import psutil
    except ImportError:  # The solver alone also runs on hosts that have only its own few libraries.
        return
    needed, free = bytes_a_pixel * math.prod(region.shape), psutil.virtual_memory().available
    if needed > free:
        raise ValueError(
            f"Segmenting {math.prod(region.shape):,} pixels at once takes about {needed / 2**30:,.1f} GiB of memory, "
            f"and {free / 2**30:,.1f} GiB are free. Segment a part with a mask, or all of it block by block with "
            "`segment_volume` or `scribbleseg run`."
        )


def check_reach(region: Region, terms: Terms | None) -> None:
    """Refuse a rule whose dilations would take too long. Each visits every pixel once for each row of its set."""
    if terms is None:
        return
    for kind, reach in enumerate(terms.neighbourhoods):
        rows, most = len(reach.runs[1]), MOST_RULE_WORK // math.prod(region.shape)
        if rows > most:
            rule = terms.rules[terms.kinds.tolist().index(kind)]
            raise ValueError(
                f"The rule between {rule.label} and {rule.avoid} reaches {rows:,} rows of pixels, and the limit at "
                f"this size is {most:,}. Give a shorter distance, a `sample` of its offsets, or a mask."
            )
