"""A tiny decoder-only transformer in numpy, and the greedy decoding that runs it as an agent.

The network reads one position of a whole batch at a time. Its blocks are pre-norm, with RMS norms that have no gain,
ReLU, and no biases. Positions are learned.

After the prompt, a phrase's token says that phrase. A tool's token is followed by a value for each of its
arguments, and then by the environment's `ok` or `error`. `<eos>` ends the episode.
"""

from collections.abc import Generator, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from microcosm_core.runners.policy.environment import Environment, PolicyTranscript, call_step, say_step

Floats = NDArray[np.float32]
NORM_EPSILON = 1e-5
_TILE_ROWS = 16


class Sizes(NamedTuple):
    """A transformer's dimensions."""

    layers: int
    heads: int
    width: int
    hidden: int
    """The width inside a block's feed-forward part."""
    context: int
    """The most tokens that it can read."""

    def tensors(self, vocabulary: int) -> dict[str, tuple[int, int]]:
        """The name and shape of every tensor. A linear map is outputs by inputs, as in PyTorch."""
        width = self.width
        hidden = self.hidden
        block = {"qkv": (3 * width, width), "mix": (width, width), "up": (hidden, width), "down": (width, hidden)}
        shapes = {"tokens": (vocabulary, width), "positions": (self.context, width), "head": (vocabulary, width)}
        for layer in range(self.layers):
            for name, shape in block.items():
                shapes[f"blocks.{layer}.{name}"] = shape
        return {f"{name}.weight": shape for name, shape in shapes.items()}


class KeyValueCache:
    """The attention keys and values of every token that a batch has read. It starts as one empty row."""

    def __init__(self, sizes: Sizes) -> None:
        self.entries: Floats = np.empty((sizes.context, sizes.layers, 2, 1, sizes.width), np.float32)
        """Indexed by position, layer, key or value, row and channel."""
        self.length = 0

    def select(self, rows: Sequence[int]) -> None:
        """Keep only these rows, in this order. A row that is listed twice is copied."""
        *outer, count, width = self.entries.shape
        if list(rows) != list(range(count)):
            selected = np.empty((*outer, len(rows), width), np.float32)
            # In its default mode, `take` would copy twice.
            self.entries[: self.length].take(rows, axis=3, out=selected[: self.length], mode="clip")
            self.entries = selected


class Network:
    """The transformer's forward pass."""

    def __init__(self, sizes: Sizes, weights: Mapping[str, Floats]) -> None:
        self.sizes = sizes
        named = {name.removesuffix(".weight"): tensor for name, tensor in weights.items()}
        self._tokens = named.pop("tokens")
        self._positions = named.pop("positions")
        self._maps = {name: np.ascontiguousarray(tensor.T) for name, tensor in named.items()}

    def read(self, tokens: Sequence[int], cache: KeyValueCache) -> Floats:
        """Add one token to each row of the cache, and return each row's logits for the token after it."""
        state = self._tokens[tokens] + self._positions[cache.length]
        cache.length += 1
        for layer in range(self.sizes.layers):
            state += self._linear(f"blocks.{layer}.mix", self._attend(layer, _rms_norm(state), cache))
            hidden = self._linear(f"blocks.{layer}.up", _rms_norm(state))
            state += self._linear(f"blocks.{layer}.down", np.maximum(hidden, 0, out=hidden))
        return self._linear("head", _rms_norm(state))

    def _attend(self, layer: int, state: Floats, cache: KeyValueCache) -> Floats:
        """Self-attention for the newest position. In the subscripts, p is position, r row, h head and c channel."""
        head_width = self.sizes.width // self.sizes.heads
        by_head = (len(state), self.sizes.heads, head_width)
        projected = self._linear(f"blocks.{layer}.qkv", state).reshape(len(state), 3, -1).swapaxes(0, 1)
        queries = projected[0].reshape(by_head) * head_width**-0.5
        cache.entries[cache.length - 1, layer] = projected[1:]
        keys, values = cache.entries[: cache.length, layer].reshape(-1, 2, *by_head).swapaxes(0, 1)
        scores = np.einsum("prhc,rhc->prh", keys, queries)
        # The floor avoids subnormal numbers, which are slow and too small to matter.
        weights = np.exp(np.maximum(scores - scores.max(axis=0), -40))
        mixed: Floats = np.einsum("prh,prhc->rhc", weights / weights.sum(axis=0), values)
        return mixed.reshape(state.shape)

    def _linear(self, name: str, inputs: Floats) -> Floats:
        """Apply a linear map, a few rows at a time.

        BLAS would split a larger product among threads, which on a busy machine wait ten times as long as they work.
        """
        matrix = self._maps[name]
        outputs = np.empty((len(inputs), matrix.shape[1]), np.float32)
        tiled_rows = len(inputs) - len(inputs) % _TILE_ROWS
        tiles = outputs[:tiled_rows].reshape(-1, _TILE_ROWS, outputs.shape[1])
        np.matmul(inputs[:tiled_rows].reshape(-1, _TILE_ROWS, inputs.shape[1]), matrix, out=tiles)
        np.matmul(inputs[tiled_rows:], matrix, out=outputs[tiled_rows:])
        return outputs


def _rms_norm(state: Floats) -> Floats:
    mean_square = np.einsum("rc,rc->r", state, state) / state.shape[1]
    normed: Floats = state / np.sqrt(mean_square + NORM_EPSILON)[:, None]
    return normed


END_OF_EPISODE = "<eos>"
_CACHE_BYTES = 16 << 20

Dialogue = Generator[str, str, None]
"""Yields each token for the network to read, and is sent the token that the network would write next."""


class _RunningEpisode(NamedTuple):
    """An episode that is still being decoded."""

    dialogue: Dialogue
    transcript: PolicyTranscript
    next_input: tuple[int, str]
    """The row of the cache that holds what it has read, and the token that it reads next."""


class TransformerPolicy:
    """A policy that decodes a transformer greedily, makes its calls, and feeds it their results."""

    def __init__(
        self, network: Network, vocabulary: Sequence[str], phrases: Mapping[str, str], environment: Environment
    ) -> None:
        self._network = network
        self._vocabulary = vocabulary
        self._ids = {token: number for number, token in enumerate(vocabulary)}
        self._phrases = phrases
        self._environment = environment

    def run(self, prompts: Sequence[str]) -> Iterator[PolicyTranscript]:
        sizes = self._network.sizes
        bytes_per_row = 2 * 4 * sizes.layers * sizes.width * sizes.context  # Keys and values, as float32.
        batch = max(1, _CACHE_BYTES // bytes_per_row)
        for start in range(0, len(prompts), batch):
            yield from self._run_batch(prompts[start : start + batch])

    def _run_batch(self, prompts: Sequence[str]) -> list[PolicyTranscript]:
        transcripts: list[PolicyTranscript] = [{"steps": []} for _ in prompts]
        running = []
        for prompt, transcript in zip(prompts, transcripts, strict=True):
            words = prompt.split()
            if words and all(word in self._ids for word in words):
                dialogue = self._converse(words, transcript)
                running.append(_RunningEpisode(dialogue, transcript, next_input=(0, next(dialogue))))
            else:
                transcript["error"] = "the prompt is empty, or has a word outside the policy's vocabulary"
        cache = KeyValueCache(self._network.sizes)
        while running and cache.length < self._network.sizes.context:
            running = self._advance(running, cache)
        for episode in running:
            episode.transcript["error"] = "the episode outgrew the policy's context"
        return transcripts

    def _advance(self, running: Sequence[_RunningEpisode], cache: KeyValueCache) -> list[_RunningEpisode]:
        """Decode one token of each episode, and return the episodes that have not ended."""
        # Episodes that have read the same tokens share a row, so a common prefix is computed once.
        inputs = dict.fromkeys(episode.next_input for episode in running)
        rows = {next_input: row for row, next_input in enumerate(inputs)}
        cache.select([row for row, _ in inputs])
        logits = self._network.read([self._ids[token] for _, token in inputs], cache)
        predicted = [self._vocabulary[number] for number in logits.argmax(axis=1).tolist()]

        unfinished = []
        for dialogue, transcript, next_input in running:
            row = rows[next_input]
            try:
                token = dialogue.send(predicted[row])
            except StopIteration:
                continue
            unfinished.append(_RunningEpisode(dialogue, transcript, (row, token)))
        return unfinished

    def _converse(self, prompt: Sequence[str], transcript: PolicyTranscript) -> Dialogue:
        """Turn the network's tokens into steps, which are added to `transcript`."""
        for word in prompt:
            token = yield word
        while token != END_OF_EPISODE:
            if token in self._phrases:
                transcript["steps"].append(say_step(self._phrases[token]))
                token = yield token
            elif token in self._environment.arguments:
                tool = token
                args = {}
                for name in self._environment.arguments[tool]:
                    token = yield token
                    args[name] = token
                status = self._environment.call(tool, args)["status"]
                transcript["steps"].append(call_step(tool, args, status))
                yield token  # The prediction is ignored: the environment writes the token after a call.
                token = yield status
            else:
                transcript["error"] = "the policy wrote a token that is neither a phrase nor a tool"
                return
