"""The columns that a classification adds to a table."""

from collections.abc import Mapping

import numpy as np
from astropy.table import Column, QTable

from astro_nebula.classes import UNKNOWN
from astro_nebula.exceptions import InputError
from astro_nebula.spectroscopy.lines import Flags, Floats
from astro_nebula.tables.columns import add_results, as_text


def probability_column(label: str) -> str:
    """Return the name of the column that holds a class's probability."""
    return f"p_{label.lower()}"


def likelihood_column(test: str, label: str) -> str:
    """Return the name of the column that holds a class's likelihood by one test, such as size."""
    return f"like_{test}_{label.lower()}"


def classes_of(result: QTable) -> tuple[str, ...]:
    """Return the classes among which a result's backend chose."""
    if "classes" in result.meta:
        return tuple(result.meta["classes"].split(", "))
    # A CSV file keeps no meta, but its probabilities stand between these two columns.
    names = result.colnames
    ends = [names.index(name) for name in ("label", "ebv") if name in names]
    if len(ends) < 2 or not (columns := names[ends[0] + 1 : ends[1]]):
        raise InputError("This table has no labels and probabilities. Give it to classify first.")
    spelt = {probability_column(label): label for label in np.unique(as_text(result, "label"))}
    return tuple(str(spelt.get(name, name.removeprefix("p_").upper())) for name in columns)


def labels_of(probabilities: Floats, classes: tuple[str, ...]) -> np.ndarray:
    """Return the most probable class of each row, or `UNKNOWN` where it is NaN."""
    best = np.where(np.isnan(probabilities[:, 0]), len(classes), probabilities.argmax(1))
    return np.array([*classes, UNKNOWN]).take(best)


def with_answers(
    table: QTable,
    classes: tuple[str, ...],
    probabilities: Floats,
    ebv: Floats,
    flags: Flags,
    tests: Mapping[str, Floats],
) -> QTable:
    """Return a copy of `table` with a classification's columns."""
    answers = [
        Column(labels_of(probabilities, classes), "label", description="Most probable class"),
        *(
            Column(p, probability_column(name), format=".3f", description=f"Probability of {name}")
            for name, p in zip(classes, probabilities.T, strict=True)
        ),
        Column(ebv, "ebv", unit="mag", format=".3f", description="E(B-V) from Halpha/Hbeta"),
        Column(flags, "flags", description="ClassifyFlag bits"),
    ]
    answers += [
        Column(values, likelihood_column(test, name), format=".3g", description="Likelihood")
        for test, likelihoods in tests.items()
        for name, values in zip(classes, likelihoods, strict=True)
    ]
    result = QTable(table, copy=True)
    add_results(result, {column.name: column for column in answers})
    result.meta["classes"] = ", ".join(classes)
    return result
