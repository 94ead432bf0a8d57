"""Measure xrise's speed, scaling and memory, and print one Markdown table."""

import argparse
import sys
import tempfile
import time
from contextlib import chdir
from importlib import import_module
from pathlib import Path

from benchmarks.speed import table
from benchmarks.speed.race import SideError
from benchmarks.speed.sections import Options

SECTIONS = ["headline", "peers", "models", "overhead", "features", "cluster", "scaling", "study"]


def folder(text: str) -> str:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return str(Path(text).resolve())


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    add = parser.add_argument
    add("--study", type=folder, metavar="PATH", help="a clone of the case study's repository")
    add("--peers", type=folder, metavar="FOLDER", help="made by benchmarks/peers/install.sh")
    add("--only", nargs="+", choices=SECTIONS, default=SECTIONS, help="default: every section")
    add("--quick", action="store_true", help="tiny sizes, to check that everything runs")
    arguments = parser.parse_args()
    options = Options(arguments.study, arguments.peers, arguments.quick)

    print(table.heading(options.quick), flush=True)
    failed, took = False, []
    for section in arguments.only:
        start = time.perf_counter()
        print(table.Row(f"**{section}**"), flush=True)
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            try:
                for row in import_module(f"benchmarks.speed.sections.{section}").rows(options):
                    print(row, flush=True)
            except SideError as error:
                failed = True
                print(table.Row("The rest of this section failed", met="no"), flush=True)
                print(error, file=sys.stderr)
        took.append(f"{section} {time.perf_counter() - start:.0f} s")
    print(f"\nTime taken: {', '.join(took)}.")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
