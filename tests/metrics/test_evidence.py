import io

import numpy as np
import pytest
import torch
from matplotlib.backends.backend_agg import FigureCanvasAgg

from sbhmm.audio import Clip
from sbhmm.features import Stream
from sbhmm.metrics.evidence import evidence_figure
from sbhmm.scoring.evidence import Evidence
from sbhmm.scoring.timeline import Interval, Timeline

STREAMS = [Stream(2, 0, 2000, (1,), 0.5, 0.5), Stream(2, 2000, 4000, (1,), 0.5, 0.5)]
BLUE, ORANGE, WHITE = (0, 114, 178), (213, 94, 0), (255, 255, 255)


def figure_of(words=("one", "two"), title="", rate=8000, nats=((1, -1), (-1, 1))):
    """A tone of 1 kHz from 1 to 1.5 s, and two frames with a gap between them."""
    seconds = np.arange(2 * rate) / rate
    clip = Clip((np.sin(2000 * np.pi * seconds) * (abs(seconds - 1.25) < 0.25)).astype(np.float32), rate)
    spans = [(0.2, 0.6), (1.0, 1.5)]
    intervals = tuple(Interval(*span, word) for span, word in zip(spans, words, strict=True))
    states = tuple(word._replace(label=f"{word.label}.1") for word in intervals)
    evidence = Evidence(torch.tensor(nats).float(), torch.tensor(spans))
    return evidence_figure(clip, Timeline(2, intervals, intervals, states), evidence, STREAMS, title)


@pytest.mark.parametrize("rate", [8000, 44_100])
def test_everything_is_drawn_at_its_time_and_frequency(rate):
    figure = figure_of(rate=rate)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1, :, :3]

    def colour(axes, *point):
        x, y = axes.transData.transform(point).astype(int)
        return tuple(pixels[y, x].tolist())

    spectrogram, _, high, low = figure.axes
    assert max(colour(spectrogram, 1.03, 1) + colour(spectrogram, 1.47, 1)) < 30
    assert {colour(spectrogram, *point) for point in [(0.97, 1), (1.53, 1), (1.25, 2)]} == {WHITE}
    assert high.get_ylabel().startswith("2000-4000 Hz")
    assert [colour(low, time, 0.5) for time in (0.4, 0.8, 1.2)] == [BLUE, WHITE, WHITE]
    assert [colour(high, time, -0.5) for time in (0.4, 0.8, 1.2)] == [ORANGE, WHITE, WHITE]
    assert len({axes.transData.transform((1, 0))[0].round(3) for axes in figure.axes}) == 1


@pytest.mark.filterwarnings("error")
def test_users_text_stays_text_even_with_no_evidence():
    figure = figure_of((r"$\nonsense$", "复旦"), r"Борис $\no$ says 复旦", nats=((0, 0), (0, 0)))
    figure.savefig(io.BytesIO())
    assert figure.get_suptitle() == r"Борис $\no$ says #1"
    assert [text.get_text() for text in figure.axes[1].texts[:2]] == [r"$\nonsense$", "#1"]
