"""The report of TLCM."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from opinionlab.estimators.maps.tables import convergence
from opinionlab.report.blocks import Block, data_blocks, quoted, searched
from opinionlab.report.tables import cell, named_rows


def blocks(model: Any, table: pd.DataFrame) -> Iterator[Block]:
    """The findings, the two maps, the quality, the data and the convergence."""
    found = [model.findings(side) for side in ("item", "user")]
    yield Block("Findings", "Findings", found, printed=True)
    if model.worth_ is not None:
        yield Block("", "", model.worth_, "worth")
    for side in ("item", "user"):
        yield from _map(model, table, side)
    yield Block("Quality", "Quality", _quality(model, table), printed=True)
    yield Block("Quality", "Order of the maps", model.map_quality(), "map_quality")
    note = (
        "Topographic error is the share of users or items whose two likeliest classes do not "
        "touch. On an ordered map, neighbouring classes have closer words than distant ones."
    )
    yield Block("Quality", "", note)
    yield from data_blocks(table, model.dropped_.assign(row=table.index[model.dropped_["row"]]))
    yield Block("Data", "What each step left", model.preparation_, "preparation")
    ending = convergence(model.result_)
    yield Block("Convergence", "Convergence", ending, printed=True)
    diagnostics = model.diagnostics()
    yield Block("Convergence", "Diagnostics", diagnostics, "diagnostics", printed=True)
    if len(model.search_):
        yield Block("Convergence", "What was tried on held-out reviews", model.search_, "search")
    yield Block("", "", model.trace_.to_frame(), "trace")


def predictions(
    model: Any, table: pd.DataFrame, level: float, history: pd.DataFrame | None
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each of the table's, and what should be said about them."""
    found = table[["user", "item"]].join(model.explain(table, history))
    rows = table.index[~(found["known_user"] & found["known_item"])]
    remark = f"A fallback was used for an unknown user or item in {named_rows(rows)}."
    remarks = [remark] if len(rows) else []
    if model.skill_ and not model.skill_.beats_mean:
        remarks.append(str(model.skill_))
    return found, remarks


def _map(model: Any, table: pd.DataFrame, side: str) -> Iterator[Block]:
    """Only the classes that recur are shown; the tables beside the page have them all."""
    section, classes = f"The {side}s' map", model.word_map(side)
    if "usual_items" in classes:
        classes["usual_items"] = [", ".join(map(str, items)) for items in classes["usual_items"]]
    typical = quoted(model.typical_reviews(side, searched(table), 1))
    yield Block("", "", classes, f"{side}_map")
    yield Block("", "", typical, f"{side}_typical_reviews")
    yield Block("", "", model.classes(side), f"{side}_classes")
    yield Block("", "", model.assignments(side), f"{side}_assignments")
    if len(shown := classes[classes["recurs"]].drop(columns=["share", "recurs"])):
        yield Block(section, "Each class's most distinctive words", model.plot(side))
        shown = shown.dropna(axis=1, how="all")
        yield Block(section, f"{side.capitalize()} classes that recur", shown, printed=True)
        yield Block(section, "Typical reviews", typical[typical["class"].isin(shown.index)])


def _quality(model: Any, table: pd.DataFrame) -> str:
    if len(model.search_):
        best = model.search_.loc[model.search_["held_out_perplexity"].idxmin()]
        ours, unigram = best["held_out_perplexity"], best["unigram_perplexity"]
        where = "the reviews held out to choose the settings"
    else:
        ours, unigram = model.perplexity(table), model.unigram_perplexity(table)
        where = "the training reviews, which flatter the model"
    return (
        f"Perplexity per word is {cell(ours)}, against {cell(unigram)} for word frequencies "
        f"alone, on {where}. {f'{model.skill_} ' if model.skill_ else ''}"
        "`opinionlab evaluate tlcm` measures the ratings on separate test rows."
    )
