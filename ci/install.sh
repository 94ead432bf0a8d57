#!/usr/bin/env bash
# Make $XRISE_ENVS/all: Python 3.11 with every framework, the test tools and a browser.
set -euo pipefail

python3.11 -m venv "$XRISE_ENVS/all"
source "$XRISE_ENVS/all/bin/activate"
# pip, unlike uv, takes a CPU build of PyTorch from wherever it is configured to look.
pip install --quiet uv torch==2.13.0
uv pip install --quiet --compile-bytecode -e ".[tensorflow,keras2,jax,torch,onnx,sklearn,test,lint]"

if ! command -v chromium >/dev/null; then
    apt-get update -qq
    apt-get install -qq --yes chromium
fi
