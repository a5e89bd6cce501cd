"""Train a transformer until it predicts every token of every sequence by a safe margin."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional

from microcosm_core.runners.policy.transformer import Floats, Sizes
from microcosm_core.testbed.training.model import Transformer
from microcosm_core.testbed.training.sequences import TrainingSequence

MARGIN = 2.0
"""How far the right token's logit must lead the next. Another processor or BLAS moves a logit by some 0.00001."""
MAX_ROUNDS = 60
_STEPS_PER_ROUND = 150
_BATCH = 32
_LEARNING_RATE = 5e-3


class PaddedSequences:
    """Training sequences as tensors, padded to one length."""

    def __init__(self, sequences: Sequence[TrainingSequence], vocabulary: Sequence[str]) -> None:
        ids = {token: number for number, token in enumerate(vocabulary)}
        lengths = [len(sequence.tokens) for sequence in sequences]
        longest = max(lengths)
        tokens = []
        written = []
        for sequence in sequences:
            padding = longest - len(sequence.tokens)
            tokens.append([ids[token] for token in sequence.tokens] + [0] * padding)
            written.append(list(sequence.written) + [False] * padding)
        self.lengths = torch.tensor(lengths)
        self.tokens = torch.tensor(tokens)
        self.written = torch.tensor(written)

    def predict(self, model: Transformer, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the logits and the right tokens where the policy writes in these rows, and the mask of where."""
        length = self.lengths[rows].max()
        tokens = self.tokens[rows, :length]
        written = self.written[rows, 1:length]
        logits = model(tokens[:, :-1], written)
        return logits, tokens[:, 1:][written], written


def fit(
    sequences: Sequence[TrainingSequence],
    vocabulary: Sequence[str],
    sizes: Sizes,
    seed: int,
    progress: Callable[[float], None],
) -> dict[str, Floats] | None:
    """Train a transformer. Return its weights, or None if `MAX_ROUNDS` were not enough.

    After each round, `progress` is called with the share of the sequences that are learned.
    """
    with repeatable(seed):
        padded = PaddedSequences(sequences, vocabulary)
        model = Transformer(sizes, len(vocabulary))
        optimiser = torch.optim.AdamW(
            model.parameters(), lr=_LEARNING_RATE, betas=(0.9, 0.98), weight_decay=0, fused=True
        )
        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, _warm_up_and_decay)
        even_odds = _even_odds(sequences)
        odds = even_odds
        for _ in range(MAX_ROUNDS):
            for rows in torch.multinomial(odds, _STEPS_PER_ROUND * _BATCH, replacement=True).split(_BATCH):
                _step(model, optimiser, padded, rows)
                schedule.step()
            unlearned = ~(least_margins(model, padded) >= MARGIN)  # NaN is not learned either.
            left = int(unlearned.sum())
            progress(1 - left / len(sequences))
            if not left:
                return {name: tensor.numpy() for name, tensor in model.state_dict().items()}
            # Up to a third of the next round goes to unlearned sequences, with a cap on any single one.
            odds = even_odds + 0.5 * unlearned / max(left, 20)
    return None


def least_margins(model: Transformer, padded: PaddedSequences) -> Tensor:
    """Return for each sequence the smallest lead of a right token's logit over the best wrong one."""
    least = []
    with torch.no_grad():
        for rows in torch.arange(len(padded.tokens)).split(128):
            logits, right, written = padded.predict(model, rows)
            right_logits = logits.gather(1, right[:, None])[:, 0]
            best_wrong_logits = logits.scatter(1, right[:, None], -torch.inf).amax(1)
            leads = right_logits - best_wrong_logits
            least.append(torch.full(written.shape, torch.inf).masked_scatter(written, leads).amin(1))
    return torch.cat(least)


def _step(model: Transformer, optimiser: torch.optim.Optimizer, padded: PaddedSequences, rows: Tensor) -> None:
    logits, right, _ = padded.predict(model, rows)
    optimiser.zero_grad()
    functional.cross_entropy(logits, right).backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
    optimiser.step()


def _warm_up_and_decay(step: int) -> float:
    return min((step + 1) / 50, 1 / (1 + step / 300))


def _even_odds(sequences: Sequence[TrainingSequence]) -> Tensor:
    """Return sampling weights that draw each goal equally often. A prompt's first two words name its goal."""
    goals = [sequence.tokens[:2] for sequence in sequences]
    counts = Counter(goals)
    return torch.tensor([1 / (counts[goal] * len(counts)) for goal in goals])


@contextmanager
def repeatable(seed: int) -> Iterator[None]:
    """Seed torch and use one thread, so that sums do not depend on the cores. Restore the settings afterwards."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)
