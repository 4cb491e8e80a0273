"""Say why a row has its label."""

import re
import warnings
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from astropy.table import QTable

from astro_nebula.classes import PACKAGED, UNKNOWN
from astro_nebula.classification.backends.amortized import AmortizedClassifier
from astro_nebula.classification.evidence import TESTS
from astro_nebula.classification.flags import ClassifyFlag
from astro_nebula.classification.grids import load_grids
from astro_nebula.classification.measures import line_columns
from astro_nebula.classification.priors import Priors
from astro_nebula.classification.protocol import Spectra
from astro_nebula.classification.results import classes_of, likelihood_column, probability_column
from astro_nebula.classification.simulate import vary
from astro_nebula.classification.spectra import DEFAULT_ERROR, prepare_spectra
from astro_nebula.exceptions import InputError, NebulaWarning
from astro_nebula.figures import PICTURE_SUFFIXES, save_figure
from astro_nebula.files import PathLike
from astro_nebula.flags import flag_words
from astro_nebula.spectroscopy.lines import CASE_B, Floats, with_sii_sum
from astro_nebula.spectroscopy.reading import extract_lines
from astro_nebula.tables import read_table, write_table
from astro_nebula.tables.columns import as_floats, as_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Each ion's ratio: its name, its lines with the one that is shown first, and the Balmer line.
_RATIOS = {
    "[O III]/Hβ": (("oiii5007",), "hb"),
    "[N II]/Hα": (("nii6584",), "ha"),
    "[S II]/Hα": (("sii_sum", "sii6717", "sii6731"), "ha"),
    "[O I]/Hα": (("oi6300",), "ha"),
    "[O II]/Hβ": (("oii3727",), "hb"),
    "[S III]/Hα": (("siii9069",), "ha"),
    "He II/Hβ": (("heii4686",), "hb"),
}
_BALMER = {"hb": 1, "ha": CASE_B}
_WORDS = {"lines": "line ratios", "sigma": "line width", "ew": "equivalent width"}
_MOST_ODDS = 1e4  # No model is to be trusted further.


@dataclass(frozen=True, repr=False)
class Explanation:
    """Why a row has its label. Print it for the words, or plot it.

    Attributes
    ----------
    row : int
    label, rival : str
        The row's label, and the class that it is weighed against: the one that the lines and the
        prior alone would give, or else the runner-up.
    probabilities : dict of float
        By class.
    odds : dict of float
        For ``prior``, ``lines``, ``size`` and so on, the factor by which each favours the label
        over its rival. Their product is the ratio of the two probabilities.
    table : astropy.table.QTable
        Each dereddened ``ratio``, with its ``value`` and ``error``, and whether it is a ``limit``,
        of 3σ. With the shipped ``amortized``, ``odds`` is what it adds to all the other lines.
    flags : list of str
    """

    row: int
    label: str
    rival: str
    probabilities: dict[str, float]
    odds: dict[str, float]
    table: QTable
    flags: list[str]

    @property
    def decided_by(self) -> str | None:
        """The key of `odds` that counts most for the label; None if the row is ``unknown``."""
        return max(self.odds, key=self.odds.__getitem__, default=None)

    def __repr__(self) -> str:
        chances = ", ".join(f"{name} {p:.3f}" for name, p in self.probabilities.items())
        text = [f"Row {self.row} is {self.label}" + (f" ({chances})." if self.odds else ".")]
        if decided := self.decided_by:
            text.append(f"Against {self.rival}, its {_WORDS.get(decided, decided)} decided:")
            text += [f"  {_WORDS.get(k, k):18}{self._for(odds)}" for k, odds in self.odds.items()]
        text.append("Its ratios, corrected for dust, and what each adds to the others:")
        for ratio, value, error, limit, odds in self.table.iterrows():
            measured = f"< {value:.3g}" if limit else f"{value:.3g} ± {error:.2g}"
            text.append(f"  {ratio:12}{measured:18}{self._for(odds)}".rstrip())
        return "\n".join([*text, f"Flags: {', '.join(self.flags) or 'none'}."])

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"

    def _for(self, odds: float) -> str:
        if np.isnan(odds):
            return ""
        if odds == np.inf:
            return f"rules out {self.rival}"
        name, odds = (self.label, odds) if odds >= 1 else (self.rival, 1 / max(odds, 1e-30))
        if odds < 1.05:
            return "even"
        size = f"over {_MOST_ODDS:.0f}" if odds > _MOST_ODDS else f"{float(f'{odds:.2g}'):g}"
        return f"{size} to 1 for {name}"

    def plot(self, *, ax: Axes | None = None) -> Figure:
        """Draw the odds and, unless `ax` is given, the ratios beside each packaged class's."""
        from astro_nebula.plotting.explanation import plot_explanation

        odds = {_WORDS.get(name, name): value for name, value in self.odds.items()}
        odds = {name: float(np.clip(x, 1 / _MOST_ODDS, _MOST_ODDS)) for name, x in odds.items()}
        ranges = {c: _usual_ratios(c, self.table) for c in self.probabilities if c in PACKAGED}
        title = repr(self).partition("\n")[0]
        return plot_explanation(title, (self.label, self.rival), odds, self.table, ranges, ax)

    def write(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the plot if `path` names a picture, or else the table of ratios."""
        if Path(path).suffix.lower() in PICTURE_SUFFIXES:
            save_figure(self.plot(), path, overwrite=overwrite)
        else:
            write_table(self.table, path, overwrite=overwrite)


def explain(result: Any, row: int, *, columns: dict[str, Any] | None = None) -> Explanation:
    """Give a row's line ratios, and say which evidence decided its label.

    Parameters
    ----------
    result : astropy.table.QTable, ClassifiedRegions or path
        What `~astro_nebula.classify` or `~astro_nebula.classify_regions` returned, or its file.
    row : int
        The row's index, from 0.
    columns : dict, optional
        As it was given to `~astro_nebula.classify`. Only a file without ``meta``, such as CSV,
        needs it. Such a file has lost its priors too, which are then counted with the lines.

    Returns
    -------
    Explanation

    Examples
    --------
    >>> from astro_nebula import classify
    >>> result = classify({"hb": 100, "oiii5007": 1150, "nii6584": 95, "sii_sum": 12})
    >>> why = explain(result, 0)
    >>> why.label, why.decided_by
    ('PN', 'lines')
    """
    table = read_table(result)
    classes = classes_of(table)
    if not (isinstance(row, int | np.integer) and -len(table) <= row < len(table)):
        raise InputError(f"There is no row {row!r}. Give an index from 0 to {len(table) - 1}.")
    one = table[[row]]

    def numbers(names: list[str]) -> Floats:
        return np.array([as_floats(one, name)[0] for name in names])

    label, spectra = str(as_text(one, "label")[0]), _spectra(one, columns)
    chance = numbers([probability_column(name) for name in classes])
    tests = {
        test: numbers([likelihood_column(test, name) for name in classes])
        for test in TESTS
        if likelihood_column(test, classes[0]) in one.colnames
    }
    odds: dict[str, float] = {}
    rival, by_ratio = UNKNOWN, dict.fromkeys(_RATIOS, np.nan)
    if label in classes:
        priors = Priors.recorded(one.meta, classes)
        prior = {"prior": priors.at(spectra)[:, 0]} if priors else {}
        again = _ask_again(spectra, classes, one.meta.get("weights"))
        best = classes.index(label)
        other, odds = _weigh_against_rival(chance, best, prior, tests, again.get("all"))
        rival = classes[other]
        for ratio in again.keys() & _RATIOS.keys():
            by_ratio[ratio] = np.divide(*(again["all"] / again[ratio])[[best, other]])
    flags = flag_words(int(numbers(["flags"])[0]), ClassifyFlag)
    probabilities = dict(zip(classes, chance.tolist(), strict=True))
    return Explanation(
        int(row), label, rival, probabilities, odds, _ratios(spectra, by_ratio), flags
    )


def _spectra(one: QTable, columns: dict[str, Any] | None) -> Spectra:
    """Read a row's lines as `classify` did."""
    pairs = (pair.split("=", 1) for pair in re.split(r", (?=\w+=)", one.meta.get("columns", "=")))
    recorded = {key: name for key, name in pairs if name in one.colnames or name[:1].isdigit()}
    with warnings.catch_warnings(action="ignore", category=NebulaWarning):  # Said once already.
        lines = extract_lines(one, line_columns(columns) or recorded)
    if not lines.flux.keys() & {"hb", "ha"}:
        raise InputError("Found neither Hβ nor Hα. Give `columns` (--column) as for classify.")
    settings = {"limit_sigma": 3.0, "default_error": DEFAULT_ERROR}
    settings = {name: float(one.meta.get(name, usual)) for name, usual in settings.items()}
    return prepare_spectra(lines.flux, lines.error, lines.limit, **settings)[0]


def _ask_again(spectra: Spectra, classes: tuple[str, ...], digest: Any) -> dict[str, Floats]:
    """Return the shipped network's likelihoods from ``all`` the lines, and without each ratio.

    Nothing is returned if that is not the network which gave the label.
    """
    network = AmortizedClassifier([1] * len(AmortizedClassifier().classes))
    if (network.weights_digest, network.classes) != (digest, classes):
        return {}
    answers = {"all": network.predict(spectra).probabilities[0].astype(float)}
    for ratio, (lines, _) in _RATIOS.items():
        blanks = dict.fromkeys(lines, np.full(1, np.nan, np.float32))
        limits = spectra.limit | dict.fromkeys(lines, np.zeros(1, bool))
        without = replace(spectra, flux=spectra.flux | blanks, limit=limits)
        answers[ratio] = np.nan_to_num(network.predict(without).probabilities[0], nan=1)
    return answers


def _weigh_against_rival(
    chance: Floats,
    best: int,
    prior: dict[str, Floats],
    tests: dict[str, Floats],
    afresh: Floats | None,
) -> tuple[int, dict[str, float]]:
    """Return the index of the label's rival, and each piece of evidence's odds against it."""
    shares, beyond = prior.get("prior", 1), np.prod(list(tests.values()), axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        lines = chance / beyond / shares
        if afresh is not None:  # What the lines say of a class that is ruled out is not on record.
            lines = np.where(np.isnan(lines), afresh * lines[best] / afresh[best], lines)
        other = int(np.argmax(np.nan_to_num(lines * shares)))
        if other == best:
            other = int(np.argmax(np.where(np.arange(len(chance)) == best, -1, chance)))
        parts = {**prior, "lines": lines, **tests}
        odds = {name: float(values[best] / values[other]) for name, values in parts.items()}
    return other, {name: value for name, value in odds.items() if not np.isnan(value)}


def _ratios(spectra: Spectra, odds: dict[str, float]) -> QTable:
    table = QTable(
        names=("ratio", "value", "error", "limit", "odds"), dtype=("U12", float, float, bool, float)
    )
    for ratio, ((line, *_), balmer) in _RATIOS.items():
        flux, error = spectra.flux[line][0], spectra.error[line][0]
        if np.isnan(flux):
            continue
        unit, spread = spectra.flux[balmer][0], spectra.error[balmer][0]
        if not unit > spread:
            unit, spread = _BALMER[balmer], 0
        limit = flux <= error
        value = (3 * error if limit else flux) / unit
        table.add_row((ratio, value, np.hypot(error, value * spread) / unit, limit, odds[ratio]))
    return table


def _usual_ratios(label: str, table: QTable) -> Floats:
    """Return the 5th and 95th percentiles of a table's ratios in a packaged class."""
    grids, rng = load_grids({label: "packaged"}), np.random.default_rng(0)
    flux = with_sii_sum(vary(grids.sample(2000, seed=rng), grids, rng))
    pairs = (_RATIOS[ratio] for ratio in table["ratio"])
    return np.array([np.percentile(flux[lines[0]] / flux[unit], [5, 95]) for lines, unit in pairs])
