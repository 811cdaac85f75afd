#!/bin/sh
# Install, train on the demo voices and evaluate in noise. Any options go to train.py.
set -eu
cd "$(dirname "$0")/.."
scripts/install.sh
.venv/bin/python train.py bands=msbsa_2_4 "$@"
.venv/bin/python evaluate.py noise=pink snr=10
