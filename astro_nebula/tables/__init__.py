"""Read and write tables: the one place where either is done."""

from astro_nebula.tables.reading import read_table
from astro_nebula.tables.writing import write_table

__all__ = ["read_table", "write_table"]
