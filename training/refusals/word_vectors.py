"""Distil a table of word vectors from a multilingual sentence encoder, by encoding each common word alone."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from microcosm_core.macro_tools.refusal.words import word_key, words_of

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_COMMONEST = {"en": 16_000, "fr": 11_000, "de": 11_000, "es": 11_000, "zh": 11_000}


def common_words() -> list[str]:
    from wordfreq import top_n_list

    entries = (entry for language, count in _COMMONEST.items() for entry in top_n_list(language, count))
    words = [",", ":", "?", "¶", *(word for entry in entries for word in words_of(entry) if word != ".")]
    return list({word_key(word): word for word in words}.values())


def encoded(words: list[str], cache: Path) -> NDArray[np.float32]:
    """The encoder's vector for each word. Encoding takes minutes, so the vectors are kept in `cache`."""
    known: dict[str, NDArray[np.float32]] = {}
    if cache.exists():
        with np.load(cache) as saved:
            known = dict(zip(saved["words"].tolist(), saved["vectors"], strict=True))
    missing = [word for word in words if word not in known]
    if missing:
        from sentence_transformers import SentenceTransformer

        vectors = SentenceTransformer(ENCODER, device="cpu").encode(missing, batch_size=256)
        known.update(zip(missing, vectors, strict=True))
        cache.parent.mkdir(parents=True, exist_ok=True)
        np.savez(cache, words=np.array(list(known)), vectors=np.stack(list(known.values())))
    return np.stack([known[word] for word in words])


def reduced(vectors: NDArray[np.float32], weights: NDArray[np.float32], size: int) -> NDArray[np.float32]:
    """The main components of the vectors, each word counting by its weight, scaled to unit length on average."""
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    centred = vectors - np.average(vectors, axis=0, weights=weights)
    spreads, axes = np.linalg.eigh((centred * weights[:, None]).T @ centred)
    projected = centred @ axes[:, -size:] / spreads[-size:] ** 0.25
    return np.asarray(projected / np.linalg.norm(projected, axis=1).mean(), np.float32)
