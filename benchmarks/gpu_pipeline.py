"""Features, the statistics pass and the default recipe's scoring, on a GPU and on its host: scripts/gpu.sh"""

from collections.abc import Iterator
from copy import deepcopy

import torch
from timing import best_seconds, machine, print_table
from torch import Tensor

from sbhmm.audio import Clip
from sbhmm.cli.recipes import load_recipe
from sbhmm.data import demo_voices
from sbhmm.estimation import CollectiveReestimation, batch_takes, example_features
from sbhmm.features import extract
from sbhmm.models import SpeakerModel
from sbhmm.scoring import Scorer
from sbhmm.training import train

WORD, COPIES = "seven", 50


def stages(model: SpeakerModel, clips: list[Clip]) -> Iterator[tuple[str, Tensor, float]]:
    """Each one's name, answer and seconds, which include fetching the answer."""
    speech, scorer = extract(model.front_end, clips), Scorer(model, WORD)
    features = example_features(speech, model.description.features.deltas, spectra=True)
    batches = batch_takes(model.seeds, features, [scorer.graph] * len(clips))
    estimator = CollectiveReestimation(model.seeds)
    for name, work in {
        "Features": lambda: extract(model.front_end, clips).features.values[0].cpu(),
        "Baum-Welch statistics": lambda: estimator.gather(batches).cpu(),
        "Scoring, with noise compensation": lambda: scorer(speech).cpu(),
    }.items():
        yield name, work(), best_seconds(work, budget=0.2)


def rows() -> Iterator[list[str]]:
    takes = [take for take in demo_voices() if take.text == WORD]
    model = train(takes, load_recipe("calibrate=false", "phones=false"))
    clips = [take.source.read() for take in takes] * COPIES
    for (name, expected, host), (_, found, gpu) in zip(
        stages(model, clips), stages(deepcopy(model).to("cuda"), clips), strict=True
    ):
        torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-2)
        yield [name, f"{len(clips) / gpu:,.0f}", f"{host / gpu:.3g}"]


if __name__ == "__main__":
    print(f"The default recipe on {torch.cuda.get_device_name()}, beside {machine()}\n")
    print_table(["Stage", "Utterances a second", "× the CPU"], rows())
