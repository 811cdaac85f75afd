"""What can be checked with no GPU. Neither check finds races."""

import os
import subprocess
import sys
from importlib.metadata import version
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import pytest
import torch
from numpy.lib import NumpyVersion

HERE = Path(__file__).parent

pytestmark = pytest.mark.skipif(not find_spec("triton"), reason="Triton is not installed")


def python(*arguments, interpreted):
    environment = os.environ | {"TRITON_INTERPRET": str(int(interpreted))}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=HERE.parents[2], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.skipif(torch.cuda.is_available(), reason="the same tests run on the GPU")
def test_the_kernels_pass_their_tests_in_the_interpreter():
    if version("triton").startswith("3.6.") and NumpyVersion(version("numpy")) >= "2.4.0":
        pytest.skip("Triton 3.6's interpreter needs a NumPy before 2.4")
    tests = HERE / "test_kernels.py"
    assert " passed" in python("-m", "pytest", "-q", f"--confcutdir={HERE}", tests, interpreted=True)


@pytest.mark.skipif(torch.cuda.is_available(), reason="the kernels are compiled for the GPU")
def test_every_kernel_compiles_for_ampere_and_hopper():
    compiled = python("-m", "tests.functional.cuda.compile_kernels", interpreted=False).splitlines()
    kernels = "forward", "backtrack", "flow_back", "count_arcs", "_score_trials"
    assert set(compiled) == {f"{name} {capability}" for name, capability in product(kernels, (80, 90))}
