"""Describe objects as ellipses: in a table's columns, and as regions."""

from typing import Any

import numpy as np
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.table import Table
from astropy.wcs import WCS
from astropy.wcs.utils import wcs_to_celestial_frame
from numpy.typing import ArrayLike, NDArray


def moment_ellipse(
    x: NDArray[np.integer], y: NDArray[np.integer], cell: tuple[float, float] = (1, 1)
) -> tuple[float, float, float]:
    """Return the semi-axes and the angle of the ellipse with the second moments of some cells.

    `x` and `y` count cells, whose width and height are `cell`.
    """
    moments = (np.cov(x, y, bias=True) + np.eye(2) / 12) * np.outer(cell, cell)  # Cells have size.
    variances, directions = np.linalg.eigh(moments)
    semiminor, semimajor = 2 * np.sqrt(variances)
    return semimajor, semiminor, np.arctan2(directions[1, 1], directions[0, 1])


def ellipse_columns(
    x: ArrayLike,
    y: ArrayLike,
    semimajor: ArrayLike,
    semiminor: ArrayLike,
    theta: ArrayLike,
    wcs: WCS | None,
) -> dict[str, Any]:
    """Return the table columns from which `ellipse_regions` makes regions.

    Parameters
    ----------
    x, y, semimajor, semiminor : array_like
        The ellipses, in pixels.
    theta : array_like
        Their major axes' angles from the x axis towards the y axis, in radians.
    wcs : astropy.wcs.WCS or None
        The image's celestial WCS.

    Returns
    -------
    dict
        With a WCS: ``coord`` (ICRS), ``x``, ``y``, ``semimajor``, ``semiminor`` and
        ``position_angle`` (east of north). Without: ``x``, ``y``, ``semimajor_pix``,
        ``semiminor_pix`` and ``theta``.
    """
    x, y, a, b, theta = (np.asarray(v, float) for v in (x, y, semimajor, semiminor, theta))
    if wcs is None:
        angle = np.degrees(theta) % 180 * u.deg
        return {"x": x, "y": y, "semimajor_pix": a, "semiminor_pix": b, "theta": angle}
    cos, sin = np.cos(theta), np.sin(theta)
    ends = wcs.pixel_to_world([x, x + a * cos, x - b * sin], [y, y + a * sin, y + b * cos]).icrs
    centre = SkyCoord(ends.ra[0], ends.dec[0])
    lengths = centre.separation(ends[1:]).arcsec * u.arcsec
    return {
        "coord": centre,
        "x": x,
        "y": y,
        "semimajor": lengths[0],
        "semiminor": lengths[1],
        "position_angle": centre.position_angle(ends[1]).deg % 180 * u.deg,
    }


def ellipse_regions(table: Table, wcs: WCS | None = None) -> list[Any]:
    """Return an ellipse for each row of a table that has ``id`` and the `ellipse_columns`.

    Sky regions are in the celestial frame of `wcs`, if one is given. Only then does their
    ``to_pixel`` keep their angles on a Galactic grid.
    """
    import regions  # Slow to import, and most searches never ask for a region.

    if "semimajor" in table.colnames:
        shape = regions.EllipseSkyRegion
        centres, angles = table["coord"], u.Quantity(table["position_angle"])
        if wcs is not None:
            ahead = centres.directional_offset_by(angles, 1 * u.arcsec)
            centres = centres.transform_to(wcs_to_celestial_frame(wcs))
            angles = centres.position_angle(ahead).deg * u.deg
        widths, heights = (2 * u.Quantity(table[name]) for name in ("semimajor", "semiminor"))
        angles = region_angle(angles)
    else:
        shape = regions.EllipsePixelRegion
        centres = regions.PixCoord(np.asarray(table["x"]), np.asarray(table["y"]))
        widths, heights = (2 * np.asarray(table[n]) for n in ("semimajor_pix", "semiminor_pix"))
        angles = u.Quantity(table["theta"])
    return [
        label_region(shape(*ellipse), name)
        for name, *ellipse in zip(table["id"], centres, widths, heights, angles, strict=True)
    ]


def region_angle(position_angle: u.Quantity) -> u.Quantity:
    """Turn an angle east of north into one north of west, which is how regions count."""
    return (position_angle + 90 * u.deg) % (180 * u.deg)


def label_region(region: Any, name: object) -> Any:
    """Name a region where region files keep names: DS9 in ``text``, and CRTF in ``label``."""
    region.meta.update(text=str(name), label=str(name))
    return region
