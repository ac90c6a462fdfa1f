"""What a fitted sentiment-topic model says about its own chains."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr

from opinionlab.analysis import diagnostics
from opinionlab.estimators.ljst_topics import SentimentTopics


class SentimentTopicModel(SentimentTopics):
    """With its diagnostics, the whole of LJST, Bi-LJST and the baselines."""

    def diagnostics(self) -> pd.DataFrame:
        """R-hat, ESS and MCSE of quantities that label switching cannot change."""
        if not self.samples_:
            raise ValueError(f"The method {self._plan['method']!r} is no Markov chain.")
        return diagnostics.diagnose(**self._traces(False))

    def to_arviz(self, *, cells: bool = False) -> Any:
        """The traces as ArviZ data. `cells` adds each cell's share, with the chains aligned."""
        return diagnostics.to_arviz(**self._traces(cells))

    def convergence(self) -> str:
        """How the predictions compare with the mean, and on what the chains agree."""
        self._require_fitted()
        held_out = self._scorer.held_out
        chains = diagnostics.verdict(
            self.diagnostics() if self.samples_ else None,
            noise=diagnostics.chain_noise(held_out) if held_out.size else None,
            stability=self.alignment().stability,
            n_divergent=sum(chain.n_divergent for chain in self._run.chains),
        )
        return f"{self.skill_ or ''} {chains}".strip()

    def predictive_check(self, n_replicates: int = 50) -> pd.DataFrame:
        """Statistics of the corpus beside those of corpora simulated from the fit."""
        from opinionlab.analysis.predictive import check_ljst

        self._require_fitted()
        cells = [np.asarray(chain.last_cells) for chain in self._run.chains]
        return check_ljst(self.problem_, cells, n_replicates=n_replicates, seed=self.seed_)

    @property
    def samples_(self) -> bool:
        """Whether the method is a Markov chain on the posterior, so that R-hat and ESS apply."""
        self._require_fitted()
        return getattr(self._run.method, "samples", True)

    def _traces(self, with_cells: bool) -> dict[str, Any]:
        self._require_fitted()
        run, problem = self._run, self.problem_
        log_joints = np.array([chain.log_joints for chain in run.chains])
        cells = np.array([chain.cell_counts for chain in run.chains]) / len(problem.words)
        cells = cells.reshape(*log_joints.shape, problem.n_topics, -1)
        traces = {"log_joint": log_joints}
        if problem.n_topics > 1:
            traces["topic_entropy"] = entr(cells.sum(axis=3)).sum(axis=2)
        if problem.n_sentiments > 1 and self._levels_are_pinned():
            traces["sentiment_share"] = cells.sum(axis=2)
        if with_cells:
            traces["cell_share"] = self.alignment().cells(cells, axis=2)
        return {
            "traces": traces,
            "n_warmup": log_joints.shape[1] - run.n_kept,
            "dims": {"sentiment_share": ["sentiment"], "cell_share": ["topic", "sentiment"]},
            "coords": {"sentiment": self._level_names()},
        }
