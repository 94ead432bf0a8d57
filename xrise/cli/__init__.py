"""Run a parsed command line. The top-level module `xrise_cli` defines its arguments."""

from argparse import Namespace

from xrise.cli import commands, console, demo

_COMMANDS = {
    "demo": demo.run,
    "explain": commands.explain,
    "evaluate": commands.evaluate,
    "report": commands.report,
}


def run(arguments: Namespace) -> int:
    """Run the command, and return its exit code."""
    command = _COMMANDS[arguments.command]
    if arguments.debug:
        command(arguments)
        return 0
    with console.without_noise():
        try:
            command(arguments)
        except KeyboardInterrupt:
            console.say("xrise: interrupted. Repeat the command to carry on.")
            raise
        except Exception as error:
            console.say(f"xrise: error: {console.describe(error)}")
            return 1
    return 0
