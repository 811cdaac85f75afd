"""A timeline as the text of the files that other speech tools read. Both are to be written in UTF-8."""

lazy from praatio.utilities.textgrid_io import getTextgridAsStr

from sbhmm.data import encode_name
from sbhmm.scoring.timeline import Tier, Timeline


def ctm_text(timeline: Timeline, recording: str, tier: Tier = "words") -> str:
    """A `recording 1 start duration label` line for each interval, to the millisecond."""
    lines = []
    for start, end, label in timeline.tiers[tier]:
        # Rounding the ends, and not the duration, keeps neighbours from overlapping.
        start, end = round(start, 3), round(end, 3)
        lines.append(f"{encode_name(recording)} 1 {start:.3f} {end - start:.3f} {encode_name(label)}\n")
    return "".join(lines)


def textgrid_text(timeline: Timeline) -> str:
    """Every tier in Praat's long format, with pauses as empty intervals."""
    extent = {"xmin": 0, "xmax": timeline.seconds}
    tiers = [
        {"class": "IntervalTier", "name": name, "entries": list(intervals), **extent}
        for name, intervals in timeline.tiers.items()
    ]
    return getTextgridAsStr({"tiers": tiers, **extent}, "long_textgrid", includeBlankSpaces=True)
