#!/usr/bin/env bash
# The newest supported stack, on Python 3.13, with no machine-learning framework.
set -euo pipefail
PATH="$PATH:$XRISE_ENVS/all/bin"

if command -v pyenv >/dev/null && installed="$(pyenv prefix 3.13 2>/dev/null)"; then
    PATH="$installed/bin:$PATH"
fi
if ! python3.13 --version >/dev/null 2>&1; then
    micromamba create --quiet --yes --prefix "$XRISE_ENVS/python" --channel conda-forge python=3.13
    PATH="$XRISE_ENVS/python/bin:$PATH"
fi
uv venv --quiet --python "$(command -v python3.13)" "$XRISE_ENVS/core"
source "$XRISE_ENVS/core/bin/activate"
uv pip install --quiet --compile-bytecode -e ".[test]"
pytest -n 2
