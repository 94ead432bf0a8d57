"""Compare Occlusion with Captum's, and Bernoulli with Xplique's RISE, on a model of an image."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import xarray as xr
from common import print_table
from image_model import IMAGE, predict

import xrise


def peer_map(peers: Path, peer: str, *numbers: int) -> np.ndarray:
    script = Path(__file__).with_name("peer_map.py")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "map.npy"
        command = [peers / peer / "bin" / "python", script, peer, file, *map(str, numbers)]
        subprocess.run(command, check=True)
        return np.load(file)


def effect(method, n_masks: int | None = None) -> np.ndarray:
    image = xr.DataArray(IMAGE, dims=("y", "x", "channel"))
    return xrise.explain(image, predict, ("y", "x"), method=method, n_masks=n_masks)[
        "effect"
    ].values


def compare(name: str, ours: np.ndarray, theirs: np.ndarray) -> dict:
    return {
        "Comparison": name,
        "Correlation": f"{np.corrcoef(ours.ravel(), theirs.ravel())[0, 1]:.4f}",
        "Largest difference / peak": f"{abs(ours - theirs).max() / abs(theirs).max():.1g}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peers", type=Path, required=True, help="the folder given to benchmarks/peers/install.sh"
    )
    peers, rows = parser.parse_args().peers, []
    for window, stride in [(8, 8), (10, 10), (8, 3)]:
        ours = effect(xrise.Occlusion(window, baseline=0, stride=stride))
        name = f"`Occlusion` and Captum, window {window}, stride {stride}"
        rows.append(compare(name, ours, peer_map(peers, "captum", window, stride)))
    for masks in (4000, 40_000):
        ours = effect(xrise.Bernoulli(cells=7, baseline=0), masks)
        theirs = peer_map(peers, "xplique", 7, masks)
        # RISE's map holds the mean prediction, which `effect` leaves out.
        name = f"`Bernoulli` and Xplique, 7 cells, {masks:,} masks"
        rows.append(compare(name, ours - ours.mean(), theirs - theirs.mean()))
    print_table(rows)


if __name__ == "__main__":
    main()
