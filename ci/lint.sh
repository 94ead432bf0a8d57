#!/usr/bin/env bash
set -euo pipefail
source "$XRISE_ENVS/all/bin/activate"

ruff check .
ruff format --check .
mypy
