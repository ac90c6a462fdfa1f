"""What the chains of a sentiment-topic fit can be trusted with, in plain words."""

import numpy as np
import pandas as pd

from opinionlab.analysis import diagnostics
from opinionlab.estimators.topics import tables, uncertainty
from opinionlab.estimators.topics.scale import Scale
from opinionlab.inference.ljst.result import Result

CONVERGED, CAPPED, AS_ASKED = "converged", "reached the cap on work", "made the sweeps asked for"


def table(result: Result, scale: Scale, with_cells: bool) -> pd.DataFrame:
    """R-hat, ESS and MCSE."""
    return diagnostics.diagnose(**tables.traces(result, scale, with_cells))


def has_converged(result: Result, scale: Scale) -> bool:
    """Whether the chains have mixed, in the log joint and in every aligned cell."""
    return result.samples and diagnostics.have_mixed(table(result, scale, True))


def stop_reason(result: Result, scale: Scale) -> str:
    """Why the run ended."""
    if not result.is_open_ended:
        return AS_ASKED
    return CONVERGED if has_converged(result, scale) else CAPPED


def account(result: Result, scale: Scale, noise: float | None) -> str:
    """On the predictions, whose `chain_noise` is given, on the topics and on the draws."""
    found = (
        table(result, scale, result.is_pooled or result.is_open_ended) if result.samples else None
    )
    is_rough = found is not None and _is_only_rough(found) and result.is_pooled
    sentences = diagnostics.verdict(
        None if is_rough else found,
        noise=noise,
        stability=tables.stability(result),
        recurs="in separate halves of the texts" if result.is_pooled else "across the chains",
        n_divergent=result.n_divergent,
    )
    if found is not None and _is_only_rough(found) and (result.is_pooled or result.is_open_ended):
        sentences += " " + _remaining_error(result, scale, found)
    if result.is_pooled:
        sentences += (
            " All chains started from one search, so R-hat and the intervals speak of that mode "
            "alone. Whether a topic would be found again is told by its stability."
        )
    return sentences.strip()


def _is_only_rough(found: pd.DataFrame) -> bool:
    """Whether the chains have not mixed, but their draws can be judged."""
    is_unfit = found["status"].isin(["not finite", "too few draws"]).any()
    return not (is_unfit or diagnostics.have_mixed(found))


def _remaining_error(result: Result, scale: Scale, found: pd.DataFrame) -> str:
    draws = uncertainty.topic_draws(result, scale)
    share, score = (uncertainty.remaining_error(each, result).max() for each in draws)
    ended = "reached its cap on work" if result.is_open_ended else "ended"
    scores = "" if np.isnan(score) else f" and its score by up to about {_rounded(score)}"
    return (
        f"The run {ended} after {result.n_sweeps:,} sweeps, before the chains had mixed (R-hat up "
        f"to {found['r_hat'].max():.2f}, effective draws down to {found['ess_bulk'].min():.0f}). "
        f"A run {uncertainty.LONGER} times as long might move a topic's share by up to about "
        f"{_rounded(100 * share)} percentage points{scores}; the intervals leave that out."
    )


def _rounded(number: float) -> str:
    return np.format_float_positional(number, 2, fractional=False, trim="-")
