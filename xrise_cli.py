"""The arguments of the ``xrise`` command, which `xrise.cli` then runs.

This module lies outside the package because importing `xrise` imports xarray and Dask, which help
and usage errors should not wait for.
"""

import argparse
import signal
from collections.abc import Sequence
from typing import NoReturn

_SYNTAX = """\
Lists are written a,b and mappings a=1,b=2. A range is LOW..HIGH; either end may be left out.
"""

_EXPLAIN_EXAMPLES = """\
examples:
  xrise explain weather.nc model.keras --window time=104 --report saliency.html
  xrise explain era5.zarr runoff.py:predict --channels tp,t2m --dims latitude,longitude \\
      --sigma 50km --bounds tp=0.. --workers 8
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"xrise: error: {message}. See '{self.prog} --help'.\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    arguments = parser().parse_args(argv)
    try:
        from xrise.cli import run

        return run(arguments)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def parser() -> argparse.ArgumentParser:
    top = _Parser(
        prog="xrise",
        description="Where and when did the weather matter to a black-box model's forecast?",
        epilog="Start with 'xrise demo'. 'xrise COMMAND --help' lists a command's options.",
    )
    commands = top.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, add_arguments, summary, epilog in [
        ("demo", _demo, "train and explain a small network on a synthetic catchment", None),
        ("explain", _explain, "find a model's saliency", f"{_SYNTAX}\n{_EXPLAIN_EXAMPLES}"),
        ("evaluate", _evaluate, "score a saliency by insertion and deletion", _SYNTAX),
        ("report", _report, "draw a saliency as one HTML page, or a figure", _SYNTAX),
    ]:
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=epilog,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        add_arguments(command)
        command.add_argument("-q", "--quiet", action="store_true", help="show no progress")
        command.add_argument(
            "--debug", action="store_true", help="show tracebacks and the frameworks' own logs"
        )
    return top


def _demo(command: argparse.ArgumentParser) -> None:
    command.epilog = (
        "It needs TensorFlow but no download. It writes xrise-demo.zarr and xrise-demo.html\n"
        "into the working folder, replacing those of an earlier run."
    )


def _explain(command: argparse.ArgumentParser) -> None:
    command.usage = "%(prog)s DATA MODEL [MODEL ...] [options]"
    command.add_argument("data", metavar="DATA", help="a netCDF file, or a Zarr store or its URL")
    _model(command)
    _store(command, "saliency.zarr")

    data = command.add_argument_group("what the model takes")
    shape = data.add_mutually_exclusive_group().add_argument
    shape(
        "--channels",
        metavar="LIST",
        help="the data variables, in the model's order, stacked on a last dimension 'variable' "
        "(default: all, in the file's order)",
    )
    shape("--array", metavar="NAME", help="one data variable as it is, with no dimension added")
    add = data.add_argument
    add("--window", metavar="DIM=LENGTH", help="cut sliding windows, labelled along 'sample'")
    _select(data, "of the data or its windows, such as sample=2022-03-27 or lat=44..46")
    _input(data, "a further input, never perturbed: by position, or by NAME; may be repeated")
    add("--model-dims", metavar="LIST", help="the order of dimensions (default: the data's)")
    add("--sample-dims", metavar="LIST", help="dimensions of instances (default: sample)")
    add("--variable-dim", metavar="DIM", help="the dimension of channels (default: variable)")

    add = command.add_argument_group("what the model gives").add_argument
    add("--outputs", metavar="LIST", help="names for the output's dimensions")
    add("--target", metavar="MAPPING", help="explain one output only, such as output=3")
    add("--units", metavar="TEXT", help="the prediction's units")
    add("--members", action="store_true", help="also keep each ensemble member's saliency")

    add = command.add_argument_group("what to explain").add_argument
    add("--dims", metavar="LIST", help="lat,lon gives a map and time a line (default: all)")
    add(
        "--variables",
        metavar="LIST",
        help="such as prec,temperature=tmax+tmin, which perturbs those two together (default: "
        "each channel in turn)",
    )
    _method(command)
    _running(command)


def _method(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("method").add_argument
    methods = ["gaussian", "fade", "bernoulli", "occlusion"]
    add("--method", choices=methods, default="gaussian", help="(default: %(default)s, ST-RISE's)")
    add("--sigma", help="gaussian, fade: cells or lengths, such as 2 or time=56D,lat=10km,lon=10km")
    add("--amplitude", help="gaussian: such as 1 or prec=5,tmax=1 (default: standard deviations)")
    add("--bounds", help="gaussian: ranges that values stay in, such as prec=0..")
    add("--baseline", help="all but gaussian: a number, a mapping or a file (default: the means)")
    add("--cells", help="bernoulli: coarse cells, a number or a mapping by dimension")
    add("--p", help="bernoulli: the probability that a coarse cell is kept")
    add("--box", help="occlusion: the box's width in cells, a number or a mapping by dimension")
    add("--stride", help="occlusion: cells from one box to the next, in the same forms")
    add("--n-masks", type=_count, metavar="N", help="a budget for each instance and variable")
    add("--sampling", choices=["even", "random"], help="(default: even)")
    add("--seed", type=int, metavar="N", help="for the masks that are random")


def _evaluate(command: argparse.ArgumentParser) -> None:
    command.usage = "%(prog)s SALIENCY MODEL [MODEL ...] [options]"
    command.add_argument(
        "saliency",
        metavar="SALIENCY",
        help="a store from 'xrise explain', which remembers its data and how they were read",
    )
    _model(command)
    _store(command, "curves.zarr")

    add = command.add_argument_group("curves").add_argument
    add("--baseline", help="a number, a mapping by variable or a file (default: the means)")
    add("--steps", type=_count, metavar="N", help="steps along each curve")
    add(
        "--remove",
        choices=["all", "own"],
        help="every variable of a cell, or only the ranked one (default: all)",
    )
    add("--seed", type=int, metavar="N", help="for the random order and for ties")

    moved = command.add_argument_group("if the files have moved")
    moved.add_argument("--data", metavar="PATH", help="where the data are now")
    _input(moved, "every further input again")
    _running(command)


def _report(command: argparse.ArgumentParser) -> None:
    command.usage = "%(prog)s SALIENCY [options]"
    add = command.add_argument
    add("saliency", metavar="SALIENCY", help="a store from 'xrise explain'")
    add(
        "-o",
        "--output",
        metavar="FILE",
        help=".html, .png, .pdf or .svg (default: the store's name as .html)",
    )
    add("--curves", metavar="STORE", help="a store from 'xrise evaluate'")
    _select(command, "of the saliency, such as variable=prec")
    quantities = ["saliency", "effect", "saliency_error"]
    add("--quantity", choices=quantities, help="what to show first (default: saliency)")
    add("--title", metavar="TEXT", help="a heading")


def _model(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "model",
        metavar="MODEL",
        nargs="+",
        help="a saved model, module:name or file.py:name; several are an ensemble",
    )


def _store(command: argparse.ArgumentParser, default: str) -> None:
    add = command.add_argument_group("output").add_argument
    add(
        "-o",
        "--output",
        metavar="STORE",
        default=default,
        help="a Zarr store or its URL; the same command resumes it (default: %(default)s)",
    )
    add("--overwrite", action="store_true", help="replace a store that xrise wrote there")
    add("--report", metavar="FILE", help="also draw the result, as .html, .png, .pdf or .svg")


def _select(group: argparse._ActionsContainer, what: str) -> None:
    group.add_argument(
        "--select",
        action="append",
        default=[],
        metavar="DIM=LABELS",
        help=f"a label, list or range {what}; may be repeated",
    )


def _input(group: argparse._ActionsContainer, description: str) -> None:
    metavar = "[NAME=][FILE:]VARIABLE"
    group.add_argument("--input", action="append", default=[], metavar=metavar, help=description)


def _running(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("where to run (default: on this process's threads)")
    add = group.add_mutually_exclusive_group().add_argument
    add("--workers", type=_count, metavar="N", help="on a local Dask cluster of N processes")
    add("--scheduler", type=_address, metavar="ADDRESS", help="on a running Dask cluster")
    group.add_argument("--batch-size", type=_count, metavar="N", help="most rows in one model call")


def _address(text: str) -> str:
    host, _, port = text.split("://")[-1].rpartition(":")
    if not (host and port.isdigit()):
        raise argparse.ArgumentTypeError(f"{text!r} is not an address such as tcp://host:8786")
    return text


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)
