import pytest
from astropy.table import Table

from astro_nebula import simulate_catalogue
from astro_nebula.classification.grids import load_grids


@pytest.fixture(scope="session")
def grids():
    return load_grids()


@pytest.fixture(scope="session")
def catalogue(grids):
    return simulate_catalogue(300, seed=1, grids=grids)


@pytest.fixture
def textbook():
    """A disc H II region, a bright planetary nebula and an old remnant, free of dust."""
    names = ["kind", "hb", "ha", "oiii5007", "nii6584", "sii6717", "sii6731", "oi6300"]
    rows = [
        ("HII", 100.0, 286.0, 50.0, 85.0, 28.0, 20.0, 2.0),
        ("PN", 100.0, 286.0, 1200.0, 90.0, 3.0, 6.0, 8.0),
        ("SNR", 100.0, 286.0, 200.0, 230.0, 140.0, 105.0, 60.0),
    ]
    table = Table(rows=rows, names=names)
    for line in names[1:]:
        table[f"{line}_err"] = 1 + 0.02 * table[line]
    return table
