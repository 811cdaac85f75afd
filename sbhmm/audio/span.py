"""Which samples of a file to read, and how many is too many."""

import math
from dataclasses import dataclass

from sbhmm.errors import InputError

MIN_RATE, MAX_RATE = 1_000, 768_000
MAX_SECONDS = 3_600
MAX_SAMPLES = 2**29  # over all channels: 2 GiB of float32
MAX_STREAM_BYTES = 2**31  # of a file that can only be read once, and so is held in memory
END_SLACK_SECONDS = 0.01  # segment lists round their times, so a last segment often ends just past its file


def to_samples(seconds: float, rate: int) -> int:
    """The nearest sample, halves rounding up. Spans that share a boundary neither overlap nor leave a gap."""
    return math.floor(seconds * rate + 0.5)


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of a file in seconds. None stands for the file's own start or end."""

    start: float | None = None
    end: float | None = None

    def __post_init__(self) -> None:
        for name, seconds in (("start", self.start), ("end", self.end)):
            if seconds is not None and not 0 <= seconds < 1e9:
                raise InputError(f"{name} {seconds:g} s is not a time in a recording")
        if self.end is not None and self.end <= (self.start or 0):
            raise InputError(f"end {self.end:g} s is not after start {self.start or 0:g} s")

    def suffix(self) -> str:
        """What follows the file's name in messages."""
        end = "the end" if self.end is None else f"{self.end:.10g} s"
        return "" if self == WHOLE else f" ({self.start or 0:.10g} s to {end})"

    def overlap(self, length: int, rate: int) -> range:
        """Those of the first `length` samples that lie in the span."""
        stop = length if self.end is None else min(length, to_samples(self.end, rate))
        return range(to_samples(self.start or 0, rate), stop)

    def check_inside(self, length: int, rate: int) -> None:
        seconds = length / rate
        if self.start and self.start >= seconds:
            raise InputError(f"start {self.start:g} s is outside the audio, which lasts {seconds:g} s")
        if self.end and self.end > seconds + END_SLACK_SECONDS:
            raise InputError(f"end {self.end:g} s is outside the audio, which lasts {seconds:g} s")


WHOLE = Span()


def check_rate(rate: int) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise InputError(f"a sample rate of {rate} Hz is outside the range of {MIN_RATE} to {MAX_RATE} Hz")


def check_size(length: int, rate: int, channels: int) -> None:
    limit = min(MAX_SECONDS * rate, MAX_SAMPLES // channels)
    if length > limit:
        raise InputError(f"longer than the limit of {limit / rate:.0f} s; cut it, or give a start and an end")
