#!/bin/sh
# Test and time the Triton kernels. It installs nothing, and needs only torch, triton, numba, numpy and pytest.
# PYTHON chooses the interpreter. With TRITON_INTERPRET=1 it runs on the CPU, at sizes too small to time.
set -eu
cd "$(dirname "$0")/.."
python="${PYTHON:-python3}"
export PYTHONPATH="$PWD${PYTHONPATH:+:$PYTHONPATH}"
"$python" -c 'import jaxtyping' 2>/dev/null || PYTHONPATH="$PYTHONPATH:$PWD/scripts/without_jaxtyping"

# The fixtures above this folder need the whole project. A failed test still leaves the timings worth having.
status=0
"$python" -m pytest -q --confcutdir=tests/functional/cuda tests/functional/cuda/test_kernels.py || status=$?
"$python" benchmarks/gpu.py
exit "$status"
