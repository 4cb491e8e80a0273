"""Write a table atomically, in the format that its name asks for."""

from astropy.table import Table

from astro_nebula.files import PathLike, atomic_output


def write_table(table: Table, path: PathLike, *, overwrite: bool = False) -> None:
    """Write `table` to `path`."""
    with atomic_output(path, overwrite=overwrite) as scratch:
        table.write(scratch)
