"""Compile the kernels for GPUs that aren't here, as real calls launch them, and print each one's name and target."""

from types import SimpleNamespace

import torch
from triton.backends.compiler import GPUTarget
from triton.runtime import JITFunction, driver

from sbhmm.functional import forward_backward, subband_viterbi
from tests.functional.cuda.placement import triton_chosen
from tests.functional.problems import random_trials, trial_scores, weights, with_gradients

run = JITFunction.run


def compile_only(self, *arguments, warmup, **options):
    """A warm-up does all that a launch does, up to `triton.compile` for the driver's target, and stops there."""
    compiled = run(self, *arguments, warmup=True, **options)
    assert compiled.asm["cubin"]
    assert not any(name in compiled.asm["ptx"] for name in ("tf32", "mma.", "atom."))
    print(compiled.name, compiled.metadata.target.arch)


def aim_at(capability):
    driver.set_active(
        SimpleNamespace(
            get_current_target=lambda: GPUTarget("cuda", capability, 32),
            get_current_device=lambda: capability,
            get_current_stream=lambda _: 0,
        )
    )


if __name__ == "__main__":
    JITFunction.run = compile_only
    # Between them, the two take each side of every compile-time choice, and tiles of one warp and of several.
    with triton_chosen():
        aim_at(80)
        emissions = weights(2, 3, 1, 20, dtype=torch.float64)
        with_gradients(subband_viterbi, emissions, weights(20, 20), weights(20), None, weights(20))
        trial_scores(*random_trials([1], 1, 3, full=True, states=20))

        aim_at(90)
        emissions = weights(1, 2, 3, dtype=torch.float32)
        with_gradients(forward_backward, emissions, weights(3, 3), weights(3), None, weights(3))
        subband_viterbi(emissions[:, None], weights(3, 3), weights(3))
        models, utterances = random_trials([1], 1, 1, dtype=torch.float32)
        trial_scores(models, utterances[:3])
