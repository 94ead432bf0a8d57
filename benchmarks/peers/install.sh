#!/bin/sh
# Make FOLDER/xplique and FOLDER/captum, a virtual environment for each peer.
set -eu

folder=${1:?usage: install.sh FOLDER}
for peer in xplique captum; do
    python3 -m venv "$folder/$peer"
    "$folder/$peer/bin/pip" install --quiet --requirement "$(dirname "$0")/$peer.txt"
done
