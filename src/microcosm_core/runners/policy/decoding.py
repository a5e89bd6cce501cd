"""Run a transformer as an agent: decode greedily, make its calls, and let it read their answers.

After the prompt, a phrase's token says that phrase. A tool's token is followed by a value for each of its
arguments, and then by the environment's `ok` or `error`. `<eos>` ends the episode.
"""

from collections.abc import Generator, Iterator, Mapping, Sequence

from microcosm_core.runners.policy.environment import Environment
from microcosm_core.runners.policy.network import KeyValueCache, Network
from microcosm_core.runners.policy.transcript import PolicyTranscript, call_step, say_step

END_OF_EPISODE = "<eos>"
_CACHE_BYTES = 16 << 20

Dialogue = Generator[str, str, None]
"""Yields each token for the network to read, and is sent the token that the network would write next."""


class TransformerPolicy:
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
        batch = max(1, _CACHE_BYTES // (2 * 4 * sizes.layers * sizes.width * sizes.context))
        for start in range(0, len(prompts), batch):
            yield from self._run_batch(prompts[start : start + batch])

    def _run_batch(self, prompts: Sequence[str]) -> list[PolicyTranscript]:
        transcripts: list[PolicyTranscript] = [{"steps": []} for _ in prompts]
        waiting = []
        for prompt, transcript in zip(prompts, transcripts, strict=True):
            if (words := prompt.split()) and all(word in self._ids for word in words):
                dialogue = self._converse(words, transcript)
                waiting.append((dialogue, transcript, (0, next(dialogue))))
            else:
                transcript["error"] = "the prompt is empty, or has a word outside the policy's vocabulary"
        cache = KeyValueCache(self._network.sizes)
        while waiting and cache.length < self._network.sizes.context:
            # Episodes that have read the same tokens share a row, so a common prefix is computed once.
            rows = {key: row for row, key in enumerate(dict.fromkeys(key for _, _, key in waiting))}
            written = self._write_next(list(rows), cache)
            served, waiting = waiting, []
            for dialogue, transcript, key in served:
                row = rows[key]
                try:
                    waiting.append((dialogue, transcript, (row, dialogue.send(written[row]))))
                except StopIteration:
                    continue
        for _, transcript, _ in waiting:
            transcript["error"] = "the episode outgrew the policy's context"
        return transcripts

    def _write_next(self, inputs: Sequence[tuple[int, str]], cache: KeyValueCache) -> list[str]:
        """The likeliest token to follow each of these: a row of the cache, and then one more token."""
        cache.select([row for row, _ in inputs])
        logits = self._network.read([self._ids[token] for _, token in inputs], cache)
        return [self._vocabulary[number] for number in logits.argmax(axis=1).tolist()]

    def _converse(self, prompt: Sequence[str], transcript: PolicyTranscript) -> Dialogue:
        for word in prompt:
            token = yield word
        while token != END_OF_EPISODE:
            if token in self._phrases:
                transcript["steps"].append(say_step(self._phrases[token]))
                token = yield token
            elif token in self._environment.arguments:
                tool, args = token, {}
                for name in self._environment.arguments[tool]:
                    token = args[name] = yield token
                status = self._environment.call(tool, args)["status"]
                transcript["steps"].append(call_step(tool, args, status))
                yield token  # What follows a call is the environment's to write.
                token = yield status
            else:
                transcript["error"] = "the policy wrote a token that is neither a phrase nor a tool"
                return
