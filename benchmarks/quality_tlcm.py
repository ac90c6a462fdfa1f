"""The TLCM tables of docs/results.md, and the picture of a map. It takes about fifteen minutes."""

from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from benchmarks import data
from benchmarks.tables import DOCS, write_table
from opinionlab import TLCM
from opinionlab.analysis.maps import map_quality
from opinionlab.validation.evaluation.tlcm import evaluate_tlcm, evaluate_words, summarise_tlcm

N_SHUFFLES = 2000


def shuffled_p_value(model: TLCM, side: str) -> float:
    """How often the classes, put on the grid at random, have neighbours as alike."""
    classes, words = model.classes(side).to_numpy()[:1], model.class_words(side).to_numpy()
    grid, rng = getattr(model, f"{side}_grid"), np.random.default_rng(0)
    orders = [words, *(rng.permutation(words) for _ in range(N_SHUFFLES))]
    distances = np.array(
        [map_quality(classes, order, grid)["neighbour_distance"] for order in orders]
    )
    return float(np.mean(distances <= distances[0]))


def repeating(table: pd.DataFrame, model: TLCM) -> pd.DataFrame:
    """What each side is worth, how alike other seeds draw it, and what shuffled ids give."""
    fits, rows = [model, *(TLCM(random_state=seed).fit(table) for seed in (1, 2))], {}
    for side in ("user", "item"):
        classes = [fit.assignments(side)["class"] for fit in fits]
        rows[side] = {
            **model.worth_.loc[side, ["gain", "lower", "upper"]],
            "classes that recur": model.word_map(side)["recurs"].sum(),
            "Rand index": np.mean([adjusted_rand_score(*p) for p in combinations(classes, 2)]),
        }
    shuffled = (np.random.default_rng(seed).permutation(table["user"]) for seed in range(10))
    fits = [TLCM(random_state=n).fit(table.assign(user=ids)) for n, ids in enumerate(shuffled)]
    n_empty = sum("hold nothing" in fit.findings("user") for fit in fits)
    rows["user"]["with shuffled ids, holds nothing"] = f"{n_empty} of {len(fits)}"
    return pd.DataFrame.from_dict(rows, "index").rename_axis("side")


def main() -> None:
    """Measure, and write the tables."""
    table = data.table("Musical_Instruments")
    model = TLCM().fit(table)
    write_table("results.md", "preparation", model.preparation_)
    quality = model.map_quality()
    write_table(
        "results.md",
        "maps",
        quality.assign(p_value=[shuffled_p_value(model, s) for s in quality.index]),
    )
    write_table("results.md", "repeating-maps", repeating(table, model))
    model.plot("item", 5).savefig(DOCS / "item_map.png", dpi=110)

    presets = {"defaults": TLCM(), "paper's": TLCM.paper()}
    words = pd.DataFrame(
        {name: evaluate_words(table, preset) for name, preset in presets.items()}
    ).T
    write_table("results.md", "words", words.rename_axis("settings"))

    paper = {"model": TLCM.paper()}
    runs = {
        "": {},
        ", paper's settings": paper,
        ", paper's settings, with the leak": paper | {"leak": True},
    }
    parts = []
    for suffix, options in runs.items():
        results = evaluate_tlcm(table, **options)
        results = results[results["model"].str.contains("TLCM-")] if suffix else results
        parts.append(results.assign(model=results["model"] + suffix))
    write_table("results.md", "ratings", summarise_tlcm(pd.concat(parts)).droplevel("category"))

    toys = summarise_tlcm(evaluate_tlcm(data.table("Toys"), cnn=False))
    write_table("results.md", "toys", toys.droplevel("category"))

    others = evaluate_tlcm({name: data.table(name) for name in ("yelp", "All_Beauty")}, cnn=False)
    summary = others.pivot_table("mse", "category", "model", sort=False)
    means = others.groupby("category")[["test_reviews", "perplexity", "unigram_perplexity"]].mean()
    write_table("results.md", "other-files", summary.join(means).T.rename_axis("measure"))


if __name__ == "__main__":
    main()
