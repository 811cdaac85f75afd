"""Shapes of work for the recursions, and random inputs of each shape."""

import math
import random
from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args

import torch
from jaxtyping import Float
from torch import Tensor

Moves = Literal["left to right", "ring", "dense"]


class Inputs(NamedTuple):
    emissions: Float[Tensor, "sequences frames states"]
    transitions: Float[Tensor, "states states"]
    initial: Float[Tensor, " states"]


class Shape(NamedTuple):
    sequences: int
    frames: int
    states: int
    moves: Moves
    precision: str = "float32"

    def inputs(self) -> Inputs:
        sequences, frames, states, moves, precision = self
        torch.manual_seed(0)
        dtype, loops = getattr(torch, precision), torch.eye(states)
        ring = loops + loops.roll(1, 1)
        allowed = {"left to right": ring.triu(), "ring": ring, "dense": torch.ones_like(ring)}[moves]
        transitions = (torch.randn(states, states, dtype=dtype) + allowed.log()).log_softmax(1)
        emissions, initial = torch.randn(sequences, frames, states, dtype=dtype), torch.randn(states, dtype=dtype)
        if moves == "left to right":
            # As in speech, the frames favour each state in turn. On pure noise the peers' probabilities underflow.
            times = torch.arange(frames)
            emissions[:, times, times * min(states, frames // 2) // frames] += 4
            initial += loops[0].log()
        return Inputs(emissions, transitions, initial.log_softmax(0))


SHAPES = [
    Shape(1000, 100, 1, "dense"),
    Shape(10_000, 20, 3, "left to right"),
    Shape(1000, 100, 4, "ring"),
    Shape(1000, 100, 5, "left to right", "float64"),
    Shape(1000, 100, 8, "dense"),
    Shape(100, 1000, 16, "dense", "float64"),
    Shape(200, 300, 40, "left to right"),
    Shape(200, 150, 64, "ring", "float64"),
    Shape(200, 150, 64, "dense"),
    Shape(100, 50, 128, "dense", "float64"),
    Shape(100, 20, 512, "dense"),
    Shape(100, 20, 512, "ring"),
    Shape(10, 500, 12, "dense"),
    Shape(1, 20, 4, "ring"),
    Shape(1, 100_000, 4, "dense"),
    Shape(1, 20_000, 24, "left to right", "float64"),
    Shape(1, 10_000, 64, "dense"),
]


def random_shapes(seed: int, count: int) -> Iterator[Shape]:
    """Every fourth is one long sequence, and the rest are batches. None keeps a peer for more than a second or so."""
    rng = random.Random(seed)

    def between(least: int, most: int) -> int:
        return round(math.exp(rng.uniform(math.log(least), math.log(most))))

    def draw(single: bool) -> Shape:
        while True:
            sequences, frames = (1, between(2000, 100_000)) if single else (between(100, 10_000), between(20, 2000))
            states = between(2, 512)
            if sequences * frames * states <= 4e6 and sequences * frames * states**2 <= 2e8:
                return Shape(sequences, frames, states, rng.choice(get_args(Moves)), rng.choice(("float32", "float64")))

    return (draw(single=place % 4 == 3) for place in range(count))
