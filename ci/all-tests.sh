#!/usr/bin/env bash
# With every framework installed, a missing one fails instead of skipping.
set -euo pipefail
source "$XRISE_ENVS/all/bin/activate"
export XRISE_TEST_ALL=1

pytest -n 2 -m slow
pytest -n 2
