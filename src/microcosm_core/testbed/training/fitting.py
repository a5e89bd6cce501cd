"""Fit a transformer to its lessons, until it writes every token of every one by a safe margin."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional

from microcosm_core.runners.policy.network import Floats, Sizes
from microcosm_core.testbed.training.lessons import Lesson
from microcosm_core.testbed.training.model import Transformer

MARGIN = 2.0
"""The least lead of the right token's logit. Another processor or BLAS moves a logit by some 0.00001."""
MOST_ROUNDS = 60
_STEPS_A_ROUND = 150
_BATCH = 32
_LEARNING_RATE = 5e-3


class Examples:
    """Lessons as padded tensors."""

    def __init__(self, lessons: Sequence[Lesson], vocabulary: Sequence[str]) -> None:
        ids = {token: number for number, token in enumerate(vocabulary)}
        longest = max(len(lesson.tokens) for lesson in lessons)
        self.lengths = torch.tensor([len(lesson.tokens) for lesson in lessons])
        self.tokens = torch.tensor([[ids[t] for t in tokens] + [0] * (longest - len(tokens)) for tokens, _ in lessons])
        self.written = torch.tensor([[*written] + [False] * (longest - len(written)) for _, written in lessons])

    def predict(self, model: Transformer, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The logits and the right token wherever the policy writes in these lessons, and where that is."""
        length = self.lengths[rows].max()
        tokens, written = self.tokens[rows, :length], self.written[rows, 1:length]
        return model(tokens[:, :-1], written), tokens[:, 1:][written], written


def fit(
    lessons: Sequence[Lesson], vocabulary: Sequence[str], sizes: Sizes, seed: int, progress: Callable[[float], None]
) -> dict[str, Floats] | None:
    """The weights, or None if `MOST_ROUNDS` were not enough. `progress` is told the share of lessons learned."""
    with repeatable(seed):
        examples, model = Examples(lessons, vocabulary), Transformer(sizes, len(vocabulary))
        optimiser = torch.optim.AdamW(model.parameters(), _LEARNING_RATE, (0.9, 0.98), weight_decay=0, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, _warm_up_and_decay)
        odds = even_odds = _even_odds(lessons)
        for _ in range(MOST_ROUNDS):
            for rows in torch.multinomial(odds, _STEPS_A_ROUND * _BATCH, replacement=True).split(_BATCH):
                _step(model, optimiser, examples, rows)
                schedule.step()
            unlearned = ~(least_margins(model, examples) >= MARGIN)  # NaN is not learned either.
            left = int(unlearned.sum())
            progress(1 - left / len(lessons))
            if not left:
                return {name: tensor.numpy() for name, tensor in model.state_dict().items()}
            # Up to a third of the next round goes to what is still wrong, but no single lesson crowds out the rest.
            odds = even_odds + 0.5 * unlearned / max(left, 20)
    return None


def least_margins(model: Transformer, examples: Examples) -> Tensor:
    """For each lesson, the least lead of a right token's logit over the best other's."""
    least = []
    with torch.no_grad():
        for rows in torch.arange(len(examples.tokens)).split(128):
            logits, right, written = examples.predict(model, rows)
            leads = logits.gather(1, right[:, None])[:, 0] - logits.scatter(1, right[:, None], -torch.inf).amax(1)
            least.append(torch.full(written.shape, torch.inf).masked_scatter(written, leads).amin(1))
    return torch.cat(least)


def _step(model: Transformer, optimiser: torch.optim.Optimizer, examples: Examples, rows: Tensor) -> None:
    logits, right, _ = examples.predict(model, rows)
    optimiser.zero_grad()
    functional.cross_entropy(logits, right).backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
    optimiser.step()


def _warm_up_and_decay(step: int) -> float:
    return min((step + 1) / 50, 1 / (1 + step / 300))


def _even_odds(lessons: Sequence[Lesson]) -> Tensor:
    """Odds that draw each goal equally often, however few requests it has. A prompt's first two words name it."""
    goals = [lesson.tokens[:2] for lesson in lessons]
    counts = Counter(goals)
    return torch.tensor([1 / (counts[goal] * len(counts)) for goal in goals])


@contextmanager
def repeatable(seed: int) -> Iterator[None]:
    """One thread, so that sums do not depend on the number of cores. The caller's settings are put back."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)
