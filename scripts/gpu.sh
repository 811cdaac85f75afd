#!/bin/sh
# Test and time what runs on a GPU. It installs nothing, and the kernels need only torch, triton, numba, numpy and pytest.
# PYTHON chooses the interpreter. With TRITON_INTERPRET=1 it runs on the CPU, at sizes too small to time.
set -eu
cd "$(dirname "$0")/.."
python="${PYTHON:-python3}"
export PYTHONPATH="$PWD${PYTHONPATH:+:$PYTHONPATH}"
"$python" -c 'import jaxtyping' 2>/dev/null || PYTHONPATH="$PYTHONPATH:$PWD/scripts/without_jaxtyping"

# The fixtures of the folders above need the whole project.
pytest="-m pytest -q -p no:cacheprovider --confcutdir=tests/functional/cuda"
files=tests/functional/cuda/test_kernels.py
if [ -z "${TRITON_INTERPRET:-}" ] && "$python" -c 'import sbhmm.cli.recipes' 2>/dev/null; then
    files="$files tests/hardware/test_gpu.py"
    whole=true
else
    echo "Only the kernels will run: training and evaluation need the whole project, and a GPU."
    whole=false
fi

# Most of the tests' time is spent compiling, on one core, so several processes share them.
cores=$(getconf _NPROCESSORS_ONLN)
jobs=$((cores < 8 ? cores : 8))
tests=$("$python" $pytest --collect-only $files | grep ::)
each=$(($(echo "$tests" | wc -l) / jobs + 1))
# A failed test still leaves the timings worth having.
status=0
echo "$tests" | tr '\n' '\0' | OMP_NUM_THREADS=1 xargs -0 -P "$jobs" -n "$each" "$python" $pytest || status=1
"$python" benchmarks/gpu.py
if $whole; then "$python" benchmarks/gpu_pipeline.py; fi
exit "$status"
