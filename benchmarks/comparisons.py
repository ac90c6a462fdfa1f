"""The tables of docs/comparing.md. It takes about twenty minutes."""

import pandas as pd

from benchmarks import data
from benchmarks.tables import hardware, write_table
from opinionlab.validation import compare

FILES = {"ljst": "yelp50", "bi-ljst": "tweets", "tlcm": "Musical_Instruments"}
COLUMNS = ["steps", "seconds", "compile_seconds", "perplexity", "rmse", "ess_per_second", "peak_mb"]


def stacked(tables: dict[str, pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    """One table for all models."""
    table = pd.concat(tables, names=["model"])[columns]
    return table.astype({name: "Int64" for name in ["steps"] if name in table})


def main() -> None:
    """Measure, and write the tables."""
    found = {model: compare(model) for model in FILES}
    exact = {model: result.exact for model, result in found.items()}
    write_table("comparing.md", "exact", pd.concat(exact, names=["model"]))
    simulated = {model: result.summary for model, result in found.items()}
    write_table(
        "comparing.md",
        "simulated",
        stacked(simulated, [*COLUMNS[:3], "recovery_error", "ess_per_second"]),
    )
    real = {model: compare(model, data.table(name)).summary for model, name in FILES.items()}
    write_table("comparing.md", "real", stacked(real, [*COLUMNS, "status"]), hardware())


if __name__ == "__main__":
    main()
