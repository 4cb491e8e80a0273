"""Sort a command's outputs by kind, and refuse bad ones before any work is done."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from astro_nebula import images
from astro_nebula.figures import PICTURE_SUFFIXES, save_figure
from astro_nebula.files import PathLike, check_output, split_extension


@dataclass(frozen=True)
class Outputs:
    """The files that a command was asked to write."""

    tables: list[Path]
    regions: list[Path]
    pictures: list[Path]
    overwrite: bool

    @classmethod
    def checked(
        cls,
        paths: Sequence[Path],
        inputs: Iterable[PathLike | None],
        overwrite: bool,
        *,
        regions: bool = False,
        maps: bool = False,
        ids: Path | None = None,
    ) -> "Outputs":
        """Tell each path's kind from its ending, and protect the `inputs`.

        Region files are allowed if `regions`, and FITS `maps` may take the place of tables. `ids`
        is a further image, which the command writes itself.
        """
        from astro_nebula.images.region_files import REGION_SUFFIXES
        from astro_nebula.images.writing import check_image_output
        from astro_nebula.tables.writing import check_table_output

        protect_inputs([*paths, ids], inputs, overwrite)
        shapes = [path for path in paths if regions and path.suffix.lower() in REGION_SUFFIXES]
        pictures = [path for path in paths if path.suffix.lower() in PICTURE_SUFFIXES]
        tables = [path for path in paths if path not in (*shapes, *pictures)]
        for path in filter(None, [*tables, ids]):
            check = check_image_output if maps or path is ids else check_table_output
            check(path, overwrite=overwrite)
        return cls(tables, shapes, pictures, overwrite)

    def write(
        self,
        table: Callable[..., None],
        plot: Callable[[], Any],
        regions: Callable[[], Iterable[Any]] = tuple,
    ) -> None:
        """Write every file. `table` writes one, and the others return what is to be written."""
        # CRTF goes first: it can be refused, and then nothing has been written.
        for path in sorted(self.regions, key=lambda path: path.suffix.lower() != ".crtf"):
            images.write_regions(regions(), path, overwrite=self.overwrite)
        for path in self.tables:
            table(path, overwrite=self.overwrite)
        for path in self.pictures:
            save_figure(plot(), path, overwrite=self.overwrite)


def protect_inputs(
    outputs: Iterable[Path | None], inputs: Iterable[PathLike | None], overwrite: bool
) -> None:
    """Refuse outputs that exist, are named twice, or are inputs."""
    used = {split_extension(name)[0].resolve() for name in inputs if name}
    for path in filter(None, outputs):
        if (resolved := path.expanduser().resolve()) in used:
            raise click.UsageError(f"{path} is an input, or is named twice. Choose another name.")
        check_output(path, overwrite=overwrite)
        used.add(resolved)


def tally(values: Any, names: Sequence[str] = ()) -> str:
    """Return how often each value occurs, as in ``3 HII, 1 PN``. They may be indices of `names`."""
    counts = Counter(values.ravel().tolist()).most_common()
    return ", ".join(f"{n} {names[value] if names else value}" for value, n in counts) or "none"
