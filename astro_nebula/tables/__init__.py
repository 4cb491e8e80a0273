"""Read and write tables: the one place where either is done."""

from astro_nebula.tables.reading import read_table
from astro_nebula.tables.writing import check_table_output, write_table

__all__ = ["check_table_output", "read_table", "write_table"]
