"""When the chains of a sentiment-topic model take draws, learn priors and end their warm-up."""

from typing import NamedTuple

import numpy as np

from opinionlab.inference.ljst.problem import Floats

DRIFT = 0.5  # The log joint drifts while a quarter of warm-up adds more than this share of its s.d.


class Schedule(NamedTuple):
    """Sweeps count from 1.

    Attributes:
        n_warmup: the sweeps whose draws are traced but not kept.
        thin: a draw is taken every so many sweeps, counted from the end of warm-up.
        n_topic_sweeps: the first sweeps, in which Gibbs ignores sentiment.
        learn_every: sweeps between Minka's updates in warm-up; 0 for none.
        paper_updates: as the LJST authors do, learn α alone and keep it from falling.
        in_lanes: whether Gibbs sweeps its chains side by side.
        max_warmup: up to which warm-up grows while the log joint drifts; 0 once it has ended.
        max_kept: the draws up to which the run may grow; 0 if its length was given.
    """

    n_sweeps: int
    n_warmup: int
    thin: int = 1
    n_topic_sweeps: int = 0
    learn_every: int = 0
    paper_updates: bool = False
    in_lanes: bool = False
    max_warmup: int = 0
    max_kept: int = 0

    @property
    def n_kept(self) -> int:
        """The draws that a chain keeps."""
        return (self.n_sweeps - self.n_warmup) // self.thin

    def keeping(self, n_kept: int) -> Schedule:
        """The same, with so many draws after warm-up."""
        return self._replace(n_sweeps=self.n_warmup + n_kept * self.thin)

    def after_warmup(self, log_joints: Floats) -> Schedule:
        """Given its [chain, draw] trace, a warm-up half as long again, or one that has ended."""
        more = min(self.n_warmup // 2, self.max_warmup - self.n_warmup) // self.thin * self.thin
        if more <= 0 or not is_rising(log_joints):
            return self._replace(max_warmup=0)
        return self._replace(n_sweeps=self.n_sweeps + more, n_warmup=self.n_warmup + more)


def is_rising(log_joints: Floats) -> bool:
    """Whether the last quarter of a [chain, draw] trace lies above the one before."""
    size = log_joints.shape[1] // 4
    if size < 2:
        return True
    before, last = log_joints[:, -2 * size : -size], log_joints[:, -size:]
    return bool(last.mean() - before.mean() > DRIFT * np.sqrt(last.var(axis=1, ddof=1).mean()))
