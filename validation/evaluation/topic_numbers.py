"""How many topics to take: the fewest that predict held-out words as well as any number tried."""

import numpy as np
import pandas as pd

TEST_TO_TRAINING = 0.25
NEGLIGIBLE = 0.01  # A perplexity is estimated to within this share.
COLUMNS = ["perplexity_gap", "gap_error", "chosen"]


def compare_numbers(results: pd.DataFrame) -> pd.DataFrame:
    """For the rows of one model and labelled share, a row for each number of topics.

    `perplexity_gap` is by what share its perplexity exceeds the best number's, on the same splits.
    `gap_error` is the standard error of that, widened as Nadeau and Bengio do for splits that share
    their rows. It is empty where the model gives no perplexity, or has one number of topics.
    """
    perplexities = results.filter(like="perplexity").max(axis=1)
    logs = np.log(perplexities.set_axis(pd.MultiIndex.from_frame(results[["split", "n_topics"]])))
    if logs.isna().any() or results["n_topics"].nunique() < 2:
        return pd.DataFrame(columns=COLUMNS)
    logs = logs.groupby(level=[0, 1]).mean().unstack()
    gaps = logs.sub(logs[logs.mean().idxmin()], axis=0)
    gap, error = np.expm1(gaps.mean()), gaps.std() * np.sqrt(1 / len(gaps) + TEST_TO_TRAINING)
    fewest = gap.index[gap <= np.fmax(error, NEGLIGIBLE)].min()
    return pd.DataFrame(dict(zip(COLUMNS, (gap, error, gap.index == fewest), strict=True)))


def advice(numbers: pd.DataFrame) -> str:
    """The choice in a table from `compare_numbers`, and how far to trust it."""
    chosen, tried = int(numbers["chosen"].astype(bool).idxmax()), numbers.index
    sentences = [
        f"Take {chosen} topic{'s' * (chosen != 1)}: the fewest whose perplexity is within one "
        f"standard error, or {NEGLIGIBLE:.0%}, of the best."
    ]
    if chosen == tried.max():
        sentences.append("It is the most that were tried, so more may do better still.")
    elif chosen == tried.min() > 1:
        sentences.append("It is the fewest that were tried, so fewer may do as well.")
    if numbers["gap_error"].isna().all():
        sentences.append("One split cannot show the error: use several.")
    return " ".join(sentences)
