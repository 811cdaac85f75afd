"""The plain batched torch that trial scoring is measured against, on a CPU or a GPU."""

from jaxtyping import Float
from torch import Tensor


def best_scores(
    emissions: Float[Tensor, "frames utterances states speakers"], initial: Tensor, stay: Tensor, advance: Tensor
) -> Float[Tensor, "utterances speakers"]:
    """Scores only, on the two diagonals, with a Python loop over frames."""
    best = emissions[0] + initial
    for frame in emissions[1:]:
        moved = best[:, :-1] + advance
        best = best + stay
        best[:, 1:] = best[:, 1:].maximum(moved)
        best += frame
    return best.amax(1)
