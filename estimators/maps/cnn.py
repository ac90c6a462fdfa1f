"""TLCM-CNN (sections III-G and IV-B of the paper), on a GPU if there is one.

The paper gives the dense layers and the training. The filters and the dropout are those of its
authors' scripts. Padding, so that any grid works, and standardised scores are ours.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from threading import Lock

import numpy as np

from opinionlab.estimators.maps.ratings import Floats, Ints, Ratings, with_unknown

try:
    import torch
    from torch import nn
except ImportError as error:
    raise ImportError("The CNN head needs torch: pip install torch") from error

Grids = tuple[tuple[int, int], tuple[int, int]]
Weights = dict[str, np.ndarray]

FILTERS, DENSE, DROPOUT = 32, (128, 64, 32, 16), 0.2
LEARNING_RATE, BATCH_SIZE, MAX_EPOCHS, PATIENCE = 0.02, 256, 200, 10
PREDICTION_BATCH = 8192

_SETTINGS = Lock()  # torch has one set of them for all threads.


class Network(nn.Module):
    """A convolutional tower for each class image, and dense layers on both.

    It draws from `generator` alone, since any thread may be using torch's own.
    """

    def __init__(self, generator: torch.Generator) -> None:
        super().__init__()
        with torch.device("meta"):  # So that no weights are drawn yet.
            self._build(generator)
        for layer in self.to_empty(device=generator.device).modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                bound = layer.weight[0].numel() ** -0.5  # torch's usual start.
                for weights in layer.parameters():
                    nn.init.uniform_(weights, -bound, bound, generator)
            elif isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
                layer.reset_parameters()

    def _build(self, generator: torch.Generator) -> None:
        self.towers = nn.ModuleList(_tower() for _ in range(2))
        self.dense = nn.Sequential()
        for before, after in pairwise((2 * FILTERS, *DENSE)):
            block = [
                nn.Linear(before, after),
                nn.BatchNorm1d(after),
                nn.ReLU(),
                _Dropout(generator),
            ]
            self.dense.extend(nn.Sequential(*block))
        self.dense.append(nn.Linear(DENSE[-1], 1))

    def forward(self, users: torch.Tensor, items: torch.Tensor) -> torch.Tensor:
        """[review] standardised scores, from [review, 1, row, column] images."""
        return self.dense(torch.cat([self.towers[0](users), self.towers[1](items)], 1))[:, 0]


@contextmanager
def _repeatable() -> Iterator[None]:
    """The order of torch's sums, and so every result, would depend on the number of threads."""
    with _SETTINGS, torch.backends.cudnn.flags(enabled=True, deterministic=True):
        n_threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(n_threads)


@_repeatable()
def fit_cnn(
    ratings: Ratings, validation: Ratings, classes: tuple[Floats, Floats], grids: Grids, seed: int
) -> tuple[float, float, Weights]:
    """The scores' mean and spread, and the weights of the epoch with the lowest validation MSE."""
    if len(ratings.scores) < 2 or not len(validation.scores):
        raise ValueError("The CNN head needs at least two ratings to train on and one to validate.")
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    mean, spread = float(ratings.scores.mean()), float(ratings.scores.std()) or 1.0
    images = [image.to(device, torch.float32) for image in _images(classes, grids)]
    users, items = (torch.tensor(owners, device=device).long() for owners in ratings[:2])
    targets = torch.tensor((ratings.scores - mean) / spread, device=device).float()
    generator = torch.Generator(device).manual_seed(seed % 2**63)
    network = Network(generator)
    adam = torch.optim.Adam(network.parameters(), LEARNING_RATE, fused=True)
    errors: list[float] = []
    while len(errors) < MAX_EPOCHS and len(errors) - np.argmin([np.inf, *errors]) < PATIENCE:
        network.train()
        order = torch.randperm(len(targets), generator=generator, device=device)
        for rows in order.split(BATCH_SIZE):
            if len(rows) > 1:  # Batch normalisation needs two.
                adam.zero_grad()
                outputs = network(images[0][users[rows]], images[1][items[rows]])
                nn.functional.mse_loss(outputs, targets[rows]).backward()
                adam.step()
        predictions = mean + spread * _run(network, images, validation.users, validation.items)
        errors.append(float(np.mean((predictions - validation.scores) ** 2)))
        if errors[-1] == min(errors):
            best = {name: v.cpu().numpy().copy() for name, v in network.state_dict().items()}
    return mean, spread, best


@_repeatable()
def run_cnn(
    weights: Weights, classes: tuple[Floats, Floats], grids: Grids, users: Ints, items: Ints
) -> Floats:
    """[review] standardised scores, in double precision so that the batch leaves no trace."""
    network = Network(torch.Generator())
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    return _run(network.double(), _images(classes, grids), users, items)


def _tower() -> nn.Module:
    layers: list[nn.Module] = []
    for before, size in ((1, 3), (FILTERS, 2)):
        layers += [nn.Conv2d(before, FILTERS, size, padding=1), nn.BatchNorm2d(FILTERS), nn.ReLU()]
    return nn.Sequential(*layers, _LargestOfEachMap())


class _Dropout(nn.Module):
    def __init__(self, generator: torch.Generator) -> None:
        super().__init__()
        self.generator = generator

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        if not self.training:
            return values
        kept = torch.empty_like(values).bernoulli_(1 - DROPOUT, generator=self.generator)
        return values * kept / (1 - DROPOUT)


class _LargestOfEachMap(nn.Module):
    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return maps.amax(dim=(2, 3))


def _images(classes: tuple[Floats, Floats], grids: Grids) -> list[torch.Tensor]:
    pairs = zip(classes, grids, strict=True)
    return [torch.tensor(with_unknown(table)).reshape(-1, 1, *grid) for table, grid in pairs]


@torch.no_grad()
def _run(network: Network, images: list[torch.Tensor], users: Ints, items: Ints) -> Floats:
    network.eval()
    batches = [torch.tensor(owners).long().split(PREDICTION_BATCH) for owners in (users, items)]
    outputs = [network(images[0][u], images[1][i]) for u, i in zip(*batches, strict=True)]
    return torch.cat(outputs).cpu().numpy().astype(np.float64)
