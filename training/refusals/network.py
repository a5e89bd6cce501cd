"""Fit the network that judges an utterance."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from microcosm_core.macro_tools.refusal.model import BUCKETS, WINDOW, Floats, Weights
from microcosm_core.macro_tools.refusal.words import EDGE, UNKNOWN

MEMBERS = 3
"""The network is an ensemble of this many small ones."""
FILTERS = 56
HIDDEN = 24
_BATCH = 64
_RATE = 6e-3
_DECAY = 0.05
_NOISE = 0.05
_FORGOTTEN_WORDS = 0.04
_FORGOTTEN_SHIFTS = 0.3
_DROPOUT = 0.25
_SMOOTHING = 0.02

Sample = tuple[list[int], bool]


def fit_network(samples: Sequence[Sample], keys: NDArray[np.uint32], vectors: Floats, seed: int) -> Weights:
    """One pass over the samples. The regressions' weights are left at zero."""
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    network = _Network(vectors, sorted({UNKNOWN, *(row for rows, _ in samples for row in rows)}))
    batches = _batches(samples, np.random.default_rng(seed))
    optimiser = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, total_steps=len(batches), pct_start=0.1)
    for rows, labels in batches:
        targets = (labels * (1 - 2 * _SMOOTHING) + _SMOOTHING).expand(MEMBERS, -1)
        optimiser.zero_grad()
        functional.binary_cross_entropy_with_logits(network(rows), targets).backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        return network.weights(keys)


def _batches(samples: Sequence[Sample], rng: np.random.Generator) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """Samples of like length go together, which spares padding."""
    order = np.argsort([len(rows) + 6 * rng.random() for rows, _ in samples])
    batches = []
    for start in rng.permutation(range(0, len(order), _BATCH)):
        chosen = [samples[index] for index in order[start : start + _BATCH]]
        width = max(len(rows) for rows, _ in chosen)
        padded = torch.tensor([rows + [EDGE] * (width - len(rows)) for rows, _ in chosen])
        batches.append((padded, torch.tensor([float(refused) for _, refused in chosen])))
    return batches


class _Network(torch.nn.Module):
    """A word of the training set may shift from its vector. The shift is often withheld, as it is for other words."""

    def __init__(self, vectors: Floats, seen: list[int]) -> None:
        super().__init__()
        size = vectors.shape[1]
        self.vectors = torch.from_numpy(vectors)
        self.seen = torch.tensor(seen)
        self.place = torch.zeros(len(vectors), dtype=torch.long).index_put((self.seen,), torch.arange(len(seen)))
        self.shifts = torch.nn.Parameter(torch.zeros(len(seen), size))
        self.filters = torch.nn.Parameter(torch.randn(WINDOW * size, MEMBERS * FILTERS) * 0.15)
        self.filter_bias = torch.nn.Parameter(torch.zeros(MEMBERS * FILTERS))
        self.hidden = torch.nn.Parameter(torch.randn(MEMBERS, FILTERS, HIDDEN) * FILTERS**-0.5)
        self.hidden_bias = torch.nn.Parameter(torch.zeros(MEMBERS, 1, HIDDEN))
        self.output = torch.nn.Parameter(torch.randn(MEMBERS, HIDDEN, 1) * HIDDEN**-0.5)
        self.output_bias = torch.nn.Parameter(torch.zeros(MEMBERS, 1))

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        """Each member's log-odds for each sample."""
        is_word = rows != EDGE
        rows = rows.masked_fill(is_word & (torch.rand(rows.shape) < _FORGOTTEN_WORDS), UNKNOWN)
        shifts = functional.embedding(self.place[rows], self.shifts) * 0.3
        vectors = self.vectors[rows] + shifts * (torch.rand(*rows.shape, 1) > _FORGOTTEN_SHIFTS)
        vectors = (vectors + _NOISE * torch.randn_like(vectors)) * is_word[..., None]
        count = rows.shape[1]
        padded = functional.pad(vectors, (0, 0, WINDOW // 2, WINDOW // 2))
        windows = torch.cat([padded[:, start : start + count] for start in range(WINDOW)], dim=2)
        best = (windows @ self.filters - 1e4 * ~is_word[..., None]).max(dim=1).values
        found = functional.dropout((best + self.filter_bias).relu(), _DROPOUT)
        hidden = found.view(-1, MEMBERS, FILTERS).transpose(0, 1) @ self.hidden + self.hidden_bias
        return (hidden.relu() @ self.output)[..., 0] + self.output_bias

    def weights(self, keys: NDArray[np.uint32]) -> Weights:
        vectors = self.vectors.index_add(0, self.seen, self.shifts * 0.3 * (1 - _FORGOTTEN_SHIFTS))
        step = vectors.abs().max() / 127
        return Weights(
            keys=keys,
            vectors=(vectors / step).round().to(torch.int8).numpy(),
            filters=(self.filters * step).numpy(),
            filter_bias=self.filter_bias.detach().numpy(),
            hidden=torch.block_diag(*self.hidden).numpy(),
            hidden_bias=self.hidden_bias.detach().flatten().numpy(),
            output=(self.output.flatten() / MEMBERS).numpy(),
            output_bias=self.output_bias.mean().numpy(),
            cues=np.zeros(0, np.float32),
            ngrams=np.zeros(BUCKETS, np.float16),
            turn_cues=np.zeros(0, np.float32),
            turn_ngrams=np.zeros(BUCKETS, np.float16),
        )
