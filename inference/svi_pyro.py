"""The variational inference of ``svi``, on a Pyro program.

The guide's parameters live in the state and its noise comes from the state's seed, so Pyro's
parameter store and torch's generator are left as they were.
"""

from collections.abc import Callable
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opinionlab.inference import simplex
from opinionlab.inference.svi_settings import ADAM_BETAS, START_LOG_SCALE, learning_rate

try:
    import pyro
    import torch
    from pyro import distributions, poutine
    from pyro.infer import TraceEnum_ELBO, config_enumerate
    from pyro.poutine.messenger import Messenger

    from opinionlab.inference.screening_pyro import screen
except ImportError as error:
    raise ImportError("SVI through Pyro needs: pip install torch pyro-ppl") from error

# The seed and the number of steps, then for each site [3, 2, ...]: the guide's means and log
# scales, and Adam's two running averages of their gradients.
State = list[NDArray]

# Pyro keeps one stack of handlers for all threads, so only one may run a program at a time.
_RUNNING = Lock()


class PyroSvi:
    """A step is one Adam update on the whole corpus; ``params`` is a draw from the guide."""

    def __init__(self, program: Callable[[], Any]) -> None:
        self._program = program
        with _RUNNING, torch.random.fork_rng(devices=[]), pyro.validation_enabled(False):
            self._concentrations, depth = screen(program)
        self._elbo = TraceEnum_ELBO(max_plate_nesting=depth)

    def init(self, rng: np.random.Generator, near: simplex.Params | None = None) -> State:
        """Start near the given values of the sites, or else near the middle of every simplex."""
        state = [np.array([rng.integers(2**63), 0])]
        for free in simplex.start(self._concentrations, rng, near).values():
            site = np.zeros((3, 2, *free.shape))
            site[0, 0], site[0, 1] = free, START_LOG_SCALE
            state.append(site)
        return state

    def step(self, state: State) -> State:
        """Return the next state."""
        seed, n_steps = map(int, state[0])
        sites = [torch.tensor(site) for site in state[1:]]
        guides = [site[0].clone().requires_grad_() for site in sites]
        with _RUNNING, torch.random.fork_rng(devices=[]), pyro.validation_enabled(False):
            torch.default_generator.manual_seed(seed + n_steps)
            self._elbo.differentiable_loss(self._model, self._guide, guides).backward()
        adam = torch.optim.Adam(guides, learning_rate(n_steps), ADAM_BETAS)
        for guide, site in zip(guides, sites, strict=True):
            step = torch.tensor(float(n_steps))
            adam.state[guide] = {"step": step, "exp_avg": site[1], "exp_avg_sq": site[2]}
        adam.step()
        for guide, site in zip(guides, sites, strict=True):
            site[0] = guide.detach()
        return [np.array([seed, n_steps + 1]), *(site.numpy() for site in sites)]

    def params(self, state: State) -> dict[str, NDArray]:
        """Return a draw of each Dirichlet site."""
        rng = np.random.default_rng(state[0])
        draws = (rng.normal(site[0, 0], np.exp(site[0, 1])) for site in state[1:])
        return {
            name: simplex.probabilities(free, np)
            for name, free in zip(self._concentrations, draws, strict=True)
        }

    def _model(self, guides: list) -> None:
        params = {}
        for name, prior in self._concentrations.items():
            flat = distributions.Normal(torch.zeros_like(prior), 1).to_event().mask(False)
            free = pyro.sample(f"{name}_free", flat)
            pyro.factor(f"{name}_prior", simplex.log_prior(free, prior, torch))
            params[name] = simplex.probabilities(free, torch)
        with _LookUp():
            config_enumerate(
                poutine.block(poutine.condition(self._program, params), hide=list(params))
            )()

    def _guide(self, guides: list) -> None:
        for name, (mean, log_scale) in zip(self._concentrations, guides, strict=True):
            pyro.sample(f"{name}_free", distributions.Normal(mean, log_scale.exp()).to_event())


class _Table(distributions.TorchDistribution):
    """A categorical law that clamps nothing and needs no array of tokens by words."""

    arg_constraints: dict = {}  # noqa: RUF012

    def __init__(self, law: Any) -> None:
        # A plate expands the table into a view, whose gradient would be as large as it looks.
        self._probs = law.probs if law.probs._base is None else law.probs._base
        super().__init__(law.batch_shape, validate_args=False)

    def log_prob(self, value: Any) -> Any:
        possible = self._probs > 0  # The logarithm of a 0 would make every gradient NaN.
        table = self._probs.where(possible, 1).log().where(possible, -torch.inf)
        rows = torch.arange(table[..., 0].numel()).reshape(table.shape[:-1])
        return table.reshape(-1)[rows * table.shape[-1] + value]


class _LookUp(Messenger):
    """Scores observed categorical sites with ``_Table``."""

    def _pyro_sample(self, msg: Any) -> None:
        if msg["is_observed"] and isinstance(msg["fn"], distributions.Categorical):
            msg["fn"] = _Table(msg["fn"])
