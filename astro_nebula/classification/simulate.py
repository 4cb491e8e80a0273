"""Simulated observations of the model grids."""

import astropy.units as u
import numpy as np
from astropy.table import QTable

from astro_nebula.classification.grids import Grids, Seed, load_grids
from astro_nebula.classification.lines import DIFFUSE_GAS, PAPER_LINES
from astro_nebula.classification.protocol import Spectra
from astro_nebula.classification.shares import Shares
from astro_nebula.classification.spectra import USELESS_ERROR, prepare_spectra
from astro_nebula.spectroscopy.dust import colour_excess, reddening
from astro_nebula.spectroscopy.lines import DETECTION_SIGMA, Floats, Mask, with_sii_sum

type Lines = dict[str, Floats]
FLUX_UNIT = u.erg / u.s / u.cm**2
_USUAL_SHARES = (0.6, 0.25, 0.15)

# How far real lines stray from a model's, in dex. The lines in one tuple stray together.
_SCATTER = {
    ("ha",): 0.015,
    ("oiii5007",): 0.05,
    ("nii6584",): 0.12,
    ("sii6717", "sii6731"): 0.12,
    ("sii6731",): 0.03,
    ("oi6300",): 0.18,
    ("oii3727",): 0.12,
    ("siii9069",): 0.2,
    ("heii4686",): 0.2,
}
# The sparse grids leave gaps in these lines. A network that learns without this further scatter
# is too sure of the nebulae in those gaps, as models that are held out show.
_WIDER = dict.fromkeys(("nii6584", "sii6717", "oi6300"), 1.25)
# How often a catalogue lacks a line. These are the same for every class, so gaps tell nothing.
_GAPS = {
    ("hb",): 0.04,
    ("ha",): 0.15,
    ("oiii5007",): 0.03,
    ("nii6584",): 0.03,
    ("sii6717", "sii6731", "sii_sum"): 0.12,
    ("sii6717",): 0.02,
    ("sii6731",): 0.02,
    ("oi6300",): 0.45,
    ("oii3727", "siii9069", "heii4686"): 0.55,
    ("oii3727",): 0.4,
    ("siii9069",): 0.4,
    ("heii4686",): 0.4,
}


def simulate_catalogue(
    n: int,
    shares: Shares | None = _USUAL_SHARES,
    snr: float | tuple[float, float] = (5, 200),
    seed: Seed = 0,
    *,
    grids: Grids | None = None,
) -> QTable:
    """Return a catalogue of simulated nebulae, reddened and noisy, with their true classes.

    Parameters
    ----------
    n : int
        The number of rows.
    shares : sequence or dict, optional
        The classes' shares. By default they are 60% H II regions, 25% PNe and 15% SNRs, or equal
        if `grids` has more classes or fewer.
    snr : float or pair of float
        The signal-to-noise ratio of Hβ, or a range to fill evenly in the logarithm. Every line
        of a row has the same error.
    seed : int
        Seed of the random numbers.
    grids : Grids, optional
        The models; by default, the packaged ones.

    Returns
    -------
    astropy.table.QTable
        ``id``, ``true_label``, and the paper's seven lines with their errors.

    Examples
    --------
    >>> simulate_catalogue(100, snr=20).colnames[:4]
    ['id', 'true_label', 'hb', 'hb_err']
    """
    rng = np.random.default_rng(seed)
    grids = load_grids(grids)
    shares = None if shares is _USUAL_SHARES and len(grids.classes) != len(shares) else shares
    models = grids.sample(n, shares, rng)
    flux, ebv = vary(models, grids, rng), rng.exponential(0.15, n)
    sigma = 2e-18 * FLUX_UNIT
    hb = sigma * _log_uniform(rng, np.min(snr), np.max(snr), n)
    table = QTable({"id": np.arange(1, n + 1), "true_label": np.array(grids.classes)[models.label]})
    for line in PAPER_LINES:
        if line in flux:
            table[line] = hb * flux[line] * reddening(line, ebv) + sigma * rng.normal(size=n)
            table[f"{line}_err"] = np.ones(n) * sigma
    return table


def vary(models: Grids, grids: Grids, rng: np.random.Generator, *, widely: bool = False) -> Lines:
    """Return the spectra of nebulae that are like `models`, as real ones are, but not equal.

    Half are blended with a second model of their class from `grids`, since no nebula has one
    density and one ionisation parameter. Then diffuse gas is added, and each line is scattered:
    `widely` for a network to learn from, since it will meet nebulae that lie between the models.
    """
    n = len(models)
    partners = grids.sample_classes(models.label, rng)
    blend = _chance(rng, 0.5, n) * rng.uniform(0, 0.5, n)
    diffuse = _chance(rng, 0.5, n) * _log_uniform(rng, 0.003, 0.3, n)
    flux = {
        line: (1 - diffuse) * ((1 - blend) * ratio + blend * partners.flux[line])
        + diffuse * DIFFUSE_GAS[line]
        for line, ratio in models.flux.items()
    }
    for lines, dex in _SCATTER.items():
        # Heavy tails keep the network from being sure of itself where the models end.
        width = dex * (_WIDER.get(lines[0], 1) if widely else 1)
        factor = 10 ** (0.87 * width * rng.standard_t(8, n))
        for line in flux.keys() & lines:
            flux[line] *= factor
    return flux


def observe(true: Lines, rng: np.random.Generator) -> tuple[Lines, Lines, dict[str, Mask]]:
    """Return the fluxes, errors and limits that all manner of catalogues would give.

    Dust, depth, gaps and the habit of stating limits are drawn without regard to the spectrum.
    """
    n = len(true["hb"])
    gaps = {line: np.zeros(n, bool) for lines in _GAPS for line in lines}
    for lines, chance in _GAPS.items():
        gone = _chance(rng, chance, n)
        for line in lines:
            gaps[line] |= gone
    gaps["hb"] &= ~gaps["ha"]
    blended = _chance(rng, 0.3, n)
    gaps["sii6717"] |= blended
    gaps["sii6731"] |= blended
    gaps["sii_sum"] |= ~blended

    # A table with one Balmer line is nearly always one that has been dereddened.
    dusty = _chance(rng, np.where(gaps["hb"] | gaps["ha"], 0.15, 0.65), n)
    ebv = dusty * rng.exponential(np.where(_chance(rng, 0.15, n), 0.9, 0.25))
    # Whoever corrects a table takes the Hα of collisions for dust, and removes that too.
    corrected = ~dusty & _chance(rng, 0.5, n)
    ebv -= corrected * np.maximum(colour_excess(true["ha"] / true["hb"]), 0)
    true = with_sii_sum({line: ratio * reddening(line, ebv) for line, ratio in true.items()})

    # Errors have a part from the sky and a part in proportion to the flux. Deep spectra are
    # often published with the second part alone, or with no errors.
    proportional, unstated = _chance(rng, 0.25, n), _chance(rng, 0.5, n)
    sky = np.where(proportional, 1e-5, _log_uniform(rng, 0.002, 1.5, n))
    fraction = _log_uniform(rng, np.where(proportional, 0.01, 0.001), 0.15, n)
    unevenness = _chance(rng, 0.7, n) * rng.uniform(0, 0.35, n)
    states_limits = _chance(rng, 0.3, n) & ~proportional

    flux, error, limit = {}, {}, {}
    for line, ratio in true.items():
        sigma = np.hypot(sky, fraction * ratio) * 10 ** (unevenness * rng.normal(size=n))
        spoilt = _chance(rng, 0.05, n)  # by a sky line, say, or the edge of the spectrum
        sigma += spoilt * _log_uniform(rng, 0.03, 1, n) * USELESS_ERROR[line]
        measured = ratio + sigma * rng.normal(size=n)
        limit[line] = states_limits & (measured < DETECTION_SIGMA * sigma) & ~gaps[line]
        measured = np.where(limit[line], DETECTION_SIGMA * sigma, measured)
        flux[line] = np.where(gaps[line], np.nan, measured)
        bare = (proportional & unstated & ~spoilt) | (_chance(rng, 0.1, n) & (sigma < 0.1 * ratio))
        error[line] = np.where(bare, np.nan, sigma)
    return flux, error, limit


def observe_like(true: Lines, examples: Spectra, rng: np.random.Generator) -> Spectra:
    """Observe each spectrum with the errors and gaps of a row drawn at random from `examples`."""
    n = len(true["hb"])
    like = examples[rng.integers(len(examples), size=n)]
    true = with_sii_sum(true)
    flux = {line: true[line] + like.error[line] * rng.normal(size=n) for line in true}
    limit = {line: np.zeros(n, bool) for line in flux}
    for line in flux:  # A table that states limits does so for whatever is too faint.
        if examples.limit[line].any():
            limit[line] = flux[line] < DETECTION_SIGMA * like.error[line]
            flux[line] = np.where(limit[line], DETECTION_SIGMA * like.error[line], flux[line])
    return prepare_spectra(flux, like.error, limit)[0]


def _chance(rng: np.random.Generator, chance: float | Floats, n: int) -> Mask:
    return rng.random(n) < chance


def _log_uniform(rng: np.random.Generator, low: float | Floats, high: float, n: int) -> Floats:
    return np.exp(rng.uniform(np.log(low), np.log(high), n))
