import math
import os
import platform
import resource
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from model_cases import SHARE, batch, prepared

from xrise.models.pace import Pace


def simulate(pace, row_seconds, batches):
    sizes = []
    for number in range(batches):
        sizes.append(pace.size)
        pace.record(pace.size, 256, 256 * row_seconds(pace.size, number))
    return sizes


def bowl(size, best):
    return 1e-4 * (1 + 0.15 * abs(math.log2(size / best)))


@given(best=st.sampled_from([2, 4, 16, 64, 256]))
def test_most_batches_run_at_the_quickest_size(best):
    sizes = simulate(Pace(256, True), lambda size, _: bowl(size, best), 2000)
    assert Counter(sizes)[best] > 0.93 * len(sizes)
    assert min(sizes) >= 2


def test_a_busy_moment_does_not_fix_the_size_for_good():
    def row_seconds(size, number):
        return bowl(size, 8) * (3 if 3 <= number < 6 else 1)

    assert simulate(Pace(256, True), row_seconds, 400)[-1] == 8


def test_a_given_batch_size_is_kept():
    assert set(simulate(Pace(256, False), lambda size, _: bowl(size, 4), 100)) == {256}


def test_calls_of_every_size_give_the_same_rows_and_none_has_one_row(need, monkeypatch):
    torch = need("torch")
    monkeypatch.setattr("xrise.models.pace._TURN_SECONDS", 0)
    monkeypatch.setattr("xrise.models.pace._TOO_SLOW", math.inf)
    sizes = set()

    class Total(torch.nn.Module):
        def forward(self, video):
            sizes.add(len(video))
            return video.mul_(2).sum((1, 2, 3))

    rows = batch(21)
    runner, expected = prepared(Total(), rows).runner(SHARE), 2 * rows.video.sum((1, 2, 3))
    for _ in range(60):
        np.testing.assert_allclose(runner(rows)[:, 0], expected, atol=1e-4)
    assert {21, 7, 2} <= sizes
    assert 1 not in sizes


def faults_in_making_arrays():
    np.ones(2**17)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(100):
        np.ones(2**17)
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the setting is glibc's")
@pytest.mark.parametrize("is_worker", [True, False])
def test_freed_memory_is_reused_during_calls_and_the_process_is_left_as_it_was(is_worker):
    started = {name: value for name, value in os.environ.items() if "MALLOC" not in name}
    started |= {"MALLOC_TRIM_THRESHOLD_": "65536"} if is_worker else {}
    printed = subprocess.check_output([sys.executable, __file__], env=started, text=True)
    before, during, after = (int(faults) > 5000 for faults in printed.split())
    assert (before, during, after) == (is_worker, False, is_worker)


if __name__ == "__main__":
    os.environ["MALLOC_TRIM_THRESHOLD_"] = "65536"  # as starting a LocalCluster does
    runner = prepared(lambda video: video[:, 0, 0, 0], batch(2)).runner(SHARE)
    print(faults_in_making_arrays())
    with runner.within_share():
        print(faults_in_making_arrays())
    print(faults_in_making_arrays())
