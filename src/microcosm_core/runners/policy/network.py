"""A decoder-only transformer in numpy, which reads one position of a whole batch at a time.

Its blocks are pre-norm, with RMS norms that have no gain, ReLU, and no biases. Positions are learned.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
NORM_EPSILON = 1e-5
_TILE_ROWS = 16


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
    """The keys and values of all that a batch has read. It starts as one row, with nothing read."""

    def __init__(self, sizes: Sizes) -> None:
        self.entries: Floats = np.empty((sizes.context, sizes.layers, 2, 1, sizes.width), np.float32)
        """By position, layer, key or value, row and channel."""
        self.length = 0

    def select(self, rows: Sequence[int]) -> None:
        """Go on with these rows. One that is named twice forks, and one that is not named is dropped."""
        *outer, count, width = self.entries.shape
        if list(rows) != list(range(count)):
            selected = np.empty((*outer, len(rows), width), np.float32)
            # In its default mode, `take` would copy twice.
            self.entries[: self.length].take(rows, axis=3, out=selected[: self.length], mode="clip")
            self.entries = selected


class Network:
    def __init__(self, sizes: Sizes, weights: Mapping[str, Floats]) -> None:
        self.sizes = sizes
        named = {name.removesuffix(".weight"): tensor for name, tensor in weights.items()}
        self._tokens, self._positions = named.pop("tokens"), named.pop("positions")
        self._maps = {name: np.ascontiguousarray(tensor.T) for name, tensor in named.items()}

    def read(self, tokens: Sequence[int], cache: KeyValueCache) -> Floats:
        """Add one token to each row of the cache, and give each row's logits for the token after it."""
        state = self._tokens[tokens] + self._positions[cache.length]
        cache.length += 1
        for layer in range(self.sizes.layers):
            state += self._linear(f"blocks.{layer}.mix", self._attend(layer, _rms_norm(state), cache))
            hidden = self._linear(f"blocks.{layer}.up", _rms_norm(state))
            state += self._linear(f"blocks.{layer}.down", np.maximum(hidden, 0, out=hidden))
        return self._linear("head", _rms_norm(state))

    def _attend(self, layer: int, state: Floats, cache: KeyValueCache) -> Floats:
        by_head = (len(state), self.sizes.heads, self.sizes.width // self.sizes.heads)
        projected = self._linear(f"blocks.{layer}.qkv", state).reshape(len(state), 3, -1).swapaxes(0, 1)
        cache.entries[cache.length - 1, layer] = projected[1:]
        keys, values = cache.entries[: cache.length, layer].reshape(-1, 2, *by_head).swapaxes(0, 1)
        scores = np.einsum("prhc,rhc->prh", keys, projected[0].reshape(by_head) * by_head[2] ** -0.5)
        # The floor keeps the shares clear of subnormal numbers, which are slow and too small to count.
        shares = np.exp(np.maximum(scores - scores.max(axis=0), -40))
        mixed: Floats = np.einsum("prh,prhc->rhc", shares / shares.sum(axis=0), values)
        return mixed.reshape(state.shape)

    def _linear(self, name: str, inputs: Floats) -> Floats:
        """A few rows at a time. BLAS would give a larger product to threads, which on a busy machine spend
        ten times as long waiting for each other as the work takes.
        """
        matrix = self._maps[name]
        outputs = np.empty((len(inputs), matrix.shape[1]), np.float32)
        whole = len(inputs) - len(inputs) % _TILE_ROWS
        tiles = outputs[:whole].reshape(-1, _TILE_ROWS, outputs.shape[1])
        np.matmul(inputs[:whole].reshape(-1, _TILE_ROWS, inputs.shape[1]), matrix, out=tiles)
        np.matmul(inputs[whole:], matrix, out=outputs[whole:])
        return outputs


def _rms_norm(state: Floats) -> Floats:
    mean_square = np.einsum("rc,rc->r", state, state) / state.shape[1]
    normed: Floats = state / np.sqrt(mean_square + NORM_EPSILON)[:, None]
    return normed
