"""What the chains of a sentiment-topic fit can be trusted with, in plain words."""

import numpy as np
import pandas as pd

from opinionlab.analysis import diagnostics
from opinionlab.estimators.topics import tables, uncertainty
from opinionlab.estimators.topics.scale import Scale
from opinionlab.inference.ljst.result import Result

CONVERGED, AS_ASKED = "converged", "made the sweeps asked for"
CAPPED, OUT_OF_REACH = "reached the cap on work", "could not mix within the cap on work"
NO_MODE = "found topics that do not recur, and so no mode to settle in"
NOISE_STABILITY = 0.3  # Of topics in shuffled words, the mean stays below this.
SPARE_STABILITY = 0.05  # Below this, a topic is one too many for the texts, and wanders.


def table(result: Result, scale: Scale, with_cells: bool) -> pd.DataFrame:
    """R-hat, ESS and MCSE."""
    return diagnostics.diagnose(**tables.traces(result, scale, with_cells))


def judged(result: Result, scale: Scale) -> pd.DataFrame:
    """The table with the cells, less the shares that move by under a unit, as empty cells do."""
    found, unit = table(result, scale, True), 1 / result.cell_counts[0, 0].sum()
    return found[~(found["quantity"].str.endswith("_share") & (found["sd"] < unit))]


def has_converged(result: Result, scale: Scale) -> bool:
    """Whether the chains have mixed, in the log joint and in every aligned cell."""
    return result.samples and diagnostics.have_mixed(judged(result, scale))


def has_mode(result: Result) -> bool:
    """Whether the topics are more than noise, as far as is known: one chain's stability is NaN."""
    stability = tables.stability(result)
    return not (stability.mean() < NOISE_STABILITY or stability.min() < SPARE_STABILITY)


def stop_reason(result: Result, scale: Scale) -> str:
    """Why the run ended."""
    return CONVERGED if result.max_kept and has_converged(result, scale) else _unmixed_end(result)


def account(result: Result, scale: Scale, noise: float | None) -> str:
    """On the predictions, whose `chain_noise` is given, on the topics and on the draws."""
    found, rest = None, []
    if result.samples and (result.is_pooled or result.max_kept):
        found = judged(result, scale)
        is_unfit = found["status"].isin(["not finite", "too few draws"]).any()
        if not (is_unfit or diagnostics.have_mixed(found)):
            rest.append(_remaining_error(result, scale, found))
            found = None if result.is_pooled else found
    elif result.samples:
        found = table(result, scale, False)
    if result.is_pooled:
        rest.append(
            "All chains started from one search, so R-hat and the intervals speak of that mode "
            "alone. Whether a topic would be found again is told by its stability."
        )
    if result.label_errors is not None:
        rest.append("A topic's score takes the labelled texts to be a fair sample of all.")
    verdict = diagnostics.verdict(
        found,
        noise=noise,
        stability=tables.stability(result),
        recurs="in separate halves of the texts" if result.is_pooled else "across the chains",
        n_divergent=result.n_divergent,
    )
    return " ".join([verdict, *rest]).strip()


def _unmixed_end(result: Result) -> str:
    if not result.max_kept:
        return AS_ASKED
    if result.n_kept >= result.max_kept:
        return CAPPED
    return OUT_OF_REACH if has_mode(result) else NO_MODE


def _remaining_error(result: Result, scale: Scale, found: pd.DataFrame) -> str:
    draws = uncertainty.topic_draws(result, scale)
    share, score = (uncertainty.remaining_error(each, result).max() for each in draws)
    scores = f" and its score by up to about {_rounded(score)}" if score > 1e-9 else ""
    fewest = found[["ess_bulk", "ess_tail"]].min().min()
    return (
        f"The run {_unmixed_end(result)}, and ended after {result.n_sweeps:,} sweeps. The chains "
        f"have not mixed: over the log joint and all cells, R-hat is up to "
        f"{found['r_hat'].max():.2f} and the effective draws are down to {fewest:.0f}. "
        f"A run {uncertainty.LONGER} times as long might move a topic's share by up to about "
        f"{_rounded(100 * share)} percentage points{scores}; the intervals leave that out."
    )


def _rounded(number: float) -> str:
    return np.format_float_positional(number, 2, fractional=False, trim="-")
