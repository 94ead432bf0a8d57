#!/usr/bin/env bash
# The demo, outside the checkout, installed from a wheel and from a git URL.
set -euo pipefail
PATH="$XRISE_ENVS/all/bin:$PATH"

uv build --quiet --wheel --out-dir "$XRISE_ENVS/dist"
for source in "file://$(echo "$XRISE_ENVS"/dist/*.whl)" "git+file://$PWD"; do
    folder="$(mktemp -d -p "$XRISE_ENVS")"
    (
        cd "$folder"
        uv venv --quiet --python "$XRISE_ENVS/all/bin/python" env
        uv pip install --quiet --compile-bytecode --python env "xrise[tensorflow] @ $source"
        env/bin/xrise demo
        ls -d ./*.zarr ./*.html
    )
done
