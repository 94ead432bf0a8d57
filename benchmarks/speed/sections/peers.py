"""Evaluations a second on the paper's network, against other tools."""

from collections.abc import Iterator

from benchmarks.speed.race import Side, once, race
from benchmarks.speed.sections import Options, best_of, paper_procedure
from benchmarks.speed.table import Row, not_run, rates


def rows(options: Options) -> Iterator[Row]:
    if not (options.study and options.peers):
        yield not_run("Other tools", "--study and --peers")
        return
    once(Side("peers:export", options.paper_network))
    peers = {"`predict`": paper_procedure(options)}
    for name, tool, batches in [
        ("Xplique's RISE", "xplique", [256, 512, 1024]),
        ("Captum's Occlusion", "captum", [16, 32, 64, 128, 256]),
    ]:
        call = {"n_masks": options.pick(4096, 256)}
        side = Side(f"peers:{tool}", call=call, python=f"{options.peers}/{tool}/bin/python")
        peers[name] = best_of(options, side, batches, n_masks=1024)

    # About as many evaluations in a call as the peers make.
    explain = Side("library:explain", options.paper_network | {"instances": options.pick(8, 1)})
    ours, *others = race(explain, *peers.values(), repeats=options.repeats)
    for name, theirs in zip(peers, others, strict=True):
        yield rates(f"Evaluations a second, against {name}", ours, theirs, "≥ 2")
