"""The ``astro-nebula`` command: a thin layer over the library, with one module a command.

The library's packages load each name on first use, and what is private is imported inside the
commands, so that ``--help`` stays quick.
"""

import codecs
import io
import re
import sys
import unicodedata
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import click

from astro_nebula import __version__
from astro_nebula.exceptions import NebulaError


class LazyGroup(click.Group):
    """A group that imports each command, named ``command``, from its own module when needed."""

    def __init__(self, name: str, help: str, modules: dict[str, str]) -> None:
        super().__init__(name, help=help)
        self.modules = modules

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the commands' names."""
        return list(self.modules)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Import a command."""
        module = self.modules.get(cmd_name)
        return import_module(f"{__name__}.{module}").command if module else None


_FULL_MEMORY = re.compile("allocate memory|out of memory|not enough memory|bad_alloc")
_COMMANDS = (
    "demo lines classify select explain maps pnlf detect completeness crossmatch survey review "
    "train evaluate reproduce backends"
)
command = click.version_option(__version__)(
    LazyGroup(
        "astro-nebula",
        "Find and classify ionised nebulae.",
        {name: name for name in _COMMANDS.split()},
    )
)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A user's mistake is one line on stderr and exit status 2."""
    _print_in_any_encoding()
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _report("warning", message)
            command.main(arguments, prog_name="astro-nebula", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.Abort:
        sys.exit(130)
    except click.ClickException as error:
        _report("error", error.format_message())
        sys.exit(2)
    except (NebulaError, OSError) as error:
        _report("error", error)
        sys.exit(2)
    except (MemoryError, RuntimeError) as error:  # torch reports a full memory as the second.
        if not (isinstance(error, MemoryError) or _FULL_MEMORY.search(str(error))):
            raise
        _report("error", "The input does not fit in the memory at hand. Cut it into pieces.")
        sys.exit(2)


def _print_in_any_encoding() -> None:
    """Spell out what a terminal cannot show, such as the α of Hα in a Windows code page."""
    codecs.register_error("spell", _spell)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="spell")


def _spell(error: Any) -> tuple[str, int]:
    character = error.object[error.start]
    name = unicodedata.name(character, "").lower()
    plain = unicodedata.normalize("NFKD", character).encode("ascii", "ignore").decode()
    if name.startswith("greek"):
        plain = name.split()[-1]
    return plain or ("-" if "minus" in name or "dash" in name else "?"), error.start + 1


def _report(level: str, message: object) -> None:
    click.echo(f"astro-nebula: {level}: {' '.join(str(message).split())}", err=True)
