"""Name files, and write them whole or not at all."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from astro_nebula.exceptions import InputError, OutputExistsError

type PathLike = str | os.PathLike[str]


def split_extension(name: PathLike) -> tuple[Path, str | None]:
    """Split a name such as ``run.fits[2]`` into its file and its extension, if it has one."""
    path = Path(name).expanduser()
    match = None if path.exists() else re.fullmatch(r"(.+)\[([^\[\]]+)\]", str(path))
    return (Path(match[1]), match[2]) if match else (path, None)


def check_output(path: PathLike, *, overwrite: bool = False) -> Path:
    """Return `path` if it may be written. Call this before long work, to fail early."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    if path.exists() and not overwrite:
        raise OutputExistsError(
            f"{path} exists. Choose another name, or replace it with overwrite=True (--overwrite)."
        )
    return path


@contextmanager
def atomic_output(path: PathLike, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a scratch path of the same name, which becomes `path` if the block succeeds."""
    path = check_output(path, overwrite=overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
        scratch = Path(folder, path.name)
        yield scratch
        scratch.replace(check_output(path, overwrite=overwrite))
