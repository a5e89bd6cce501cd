"""A decoder-only transformer in numpy, which reads one position of a whole batch at a time.

Its blocks are pre-norm, with RMS norms that have no gain, ReLU, and no biases. Positions are learned.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
NORM_EPSILON = 1e-5


class Sizes(NamedTuple):
    layers: int
    heads: int
    width: int
    hidden: int
    """The width inside a block's feed-forward part."""
    context: int
    """The most tokens that it can read."""

    def tensors(self, vocabulary: int) -> dict[str, tuple[int, int]]:
        """The name and shape of every tensor. A linear map is outputs by inputs, as in PyTorch."""
        width, hidden = self.width, self.hidden
        block = {"qkv": (3 * width, width), "mix": (width, width), "up": (hidden, width), "down": (width, hidden)}
        shapes = {"tokens": (vocabulary, width), "positions": (self.context, width), "head": (vocabulary, width)}
        shapes |= {f"blocks.{layer}.{name}": shape for layer in range(self.layers) for name, shape in block.items()}
        return {f"{name}.weight": shape for name, shape in shapes.items()}


class KeyValueCache:
    """The keys and values of all that a batch has read. A row is one distinct sequence."""

    def __init__(self) -> None:
        self.positions: list[Floats] = []
        """For each position read: keys and values, by layer, row, head and channel."""
        self.rows = 1

    def select(self, rows: Sequence[int]) -> None:
        """Go on with these rows. One that is named twice forks, and one that is not named is dropped."""
        if list(rows) != list(range(self.rows)):
            index = np.array(rows)
            self.positions = [entry.take(index, axis=2) for entry in self.positions]
            self.rows = len(rows)


class Network:
    def __init__(self, sizes: Sizes, weights: Mapping[str, Floats]) -> None:
        self.sizes = sizes
        self._weights = {name.removesuffix(".weight"): tensor for name, tensor in weights.items()}

    def read(self, tokens: Sequence[int], cache: KeyValueCache) -> Floats:
        """Add one token to each row of the cache, and give each row's logits for the token after it."""
        layers, heads, width, _, _ = self.sizes
        state = self._weights["tokens"][tokens] + self._weights["positions"][len(cache.positions)]
        cache.positions.append(np.empty((2, layers, len(tokens), heads, width // heads), np.float32))
        for layer in range(layers):
            state += self._linear(f"blocks.{layer}.mix", self._attend(layer, _rms_norm(state), cache))
            hidden = self._linear(f"blocks.{layer}.up", _rms_norm(state))
            state += self._linear(f"blocks.{layer}.down", np.maximum(hidden, 0, out=hidden))
        return self._linear("head", _rms_norm(state))

    def _attend(self, layer: int, state: Floats, cache: KeyValueCache) -> Floats:
        projected = self._linear(f"blocks.{layer}.qkv", state).reshape(len(state), 3, self.sizes.heads, -1)
        query = projected[:, 0] * projected.shape[-1] ** -0.5
        cache.positions[-1][:, layer] = projected[:, 1:].swapaxes(0, 1)
        scores = np.array([np.einsum("rhc,rhc->rh", entry[0, layer], query) for entry in cache.positions])
        shares = np.exp(scores - scores.max(axis=0))
        shares /= shares.sum(axis=0)
        mixed: Floats = np.zeros_like(query)
        for share, entry in zip(shares, cache.positions, strict=True):
            mixed += np.einsum("rh,rhc->rhc", share, entry[1, layer])
        return mixed.reshape(state.shape)

    def _linear(self, name: str, inputs: Floats) -> Floats:
        outputs: Floats = inputs @ self._weights[name].T
        return outputs


def _rms_norm(state: Floats) -> Floats:
    mean_square = np.einsum("rc,rc->r", state, state) / state.shape[1]
    normed: Floats = state / np.sqrt(mean_square + NORM_EPSILON)[:, None]
    return normed
