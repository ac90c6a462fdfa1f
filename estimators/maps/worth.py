"""What knowing the user, or the item, is worth for the words of held-out reviews."""

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from opinionlab.analysis.skill import FALSE_CLAIM_RATE
from opinionlab.estimators.maps.ratings import SIDES
from opinionlab.inference.tlcm import em
from opinionlab.inference.tlcm.problem import Params, Problem, Reviews

LEVEL = 0.95


def worth(seen: Reviews, test: Problem, params: Params) -> pd.DataFrame:
    """For each side, the share by which it lowers the perplexity, and whether that `is_clear`.

    Not to know a member is to take the mean classes of the training words. A member's reviews
    count as one observation.
    """
    unseen, sides = test.reviews, [(r.users, r.items) for r in (seen, test.reviews)]
    known, means = list(params), []
    for axis, owners in enumerate(sides[0]):
        sizes = np.bincount(owners, seen.lengths, len(params[axis]))
        means.append(np.broadcast_to(sizes @ params[axis] / sizes.sum(), params[axis].shape))
        known[axis] = np.where(sizes[:, None] > 0, params[axis], means[axis])
    both, rows = em.review_log_likelihoods(test, Params(*known)), []
    for axis, owners in enumerate(sides[1]):
        without = Params(*known)._replace(**{Params._fields[axis]: means[axis]})
        gains, members = both - em.review_log_likelihoods(test, without), pd.factorize(owners)[0]
        gain, freedom = gains.sum() / len(unseen.words), max(members.max(), 1)
        spread = np.linalg.norm(np.bincount(members, gains - gain * unseen.lengths))
        error = spread * np.sqrt(1 + 1 / freedom) / len(unseen.words) if members.any() else np.inf
        reach = stdtrit(freedom, (1 + LEVEL) / 2) * error
        bounds = np.array([gain, gain - reach, gain + reach])
        if not np.isin(owners, sides[0][axis]).any():  # No held-out review's member was known.
            bounds *= np.nan
        is_clear = gain > 1e-9 and stdtr(freedom, -gain / max(error, 1e-300)) < FALSE_CLAIM_RATE
        rows.append((*-np.expm1(-bounds), bool(is_clear)))
    columns = ["gain", "lower", "upper", "is_clear"]
    return pd.DataFrame(rows, pd.Index(SIDES, name="side"), columns)
