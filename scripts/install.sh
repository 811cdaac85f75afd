#!/bin/sh
# Install the project and the given extras into .venv, unless that is done already. PYTHON chooses the interpreter.
set -eu
cd "$(dirname "$0")/.."
wanted="$(cksum < pyproject.toml) ${1:-}"
if ! grep -qsxF "$wanted" .venv/installed; then
    "${PYTHON:-python3}" -m venv .venv
    .venv/bin/python -m pip install --editable ".${1:+[$1]}"
    echo "$wanted" >> .venv/installed
fi
