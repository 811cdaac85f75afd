#!/bin/sh
# Install and run the tests. Any options go to pytest.
set -eu
cd "$(dirname "$0")/.."
scripts/install.sh test
.venv/bin/python -m pytest "$@"
