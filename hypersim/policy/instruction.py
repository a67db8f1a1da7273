"""How ACT reads an instruction: as a bag of words and word pairs, learnt from scratch with no language model."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

MAX_TERMS = 4096
CACHED_INSTRUCTIONS = 1024


class Vocabulary:
    """The terms that tell a policy's training instructions apart.

    A term is a word or two words in a row, so "red on blue" differs from "blue on red". A term that every instruction
    has says nothing, so a policy that was trained on one instruction has an empty vocabulary.
    """

    def __init__(self, instructions: Collection[str]) -> None:
        counts = Counter(term for text in instructions for term in _terms(text))
        telling = [term for term, count in counts.items() if count < len(instructions)]
        telling.sort(key=lambda term: (-counts[term], term))
        self._index = {term: index for index, term in enumerate(telling[:MAX_TERMS])}
        self._vector = functools.lru_cache(CACHED_INSTRUCTIONS)(self._encode_one)

    def __len__(self) -> int:
        return len(self._index)

    def encode(self, instructions: Sequence[str]) -> np.ndarray:
        """A (B, terms) float32 array with a unit vector for each instruction. Unknown terms are ignored."""
        return np.stack([self._vector(text) for text in instructions])

    def _encode_one(self, text: str) -> np.ndarray:
        known = [self._index[term] for term in _terms(text) if term in self._index]
        vector = np.zeros(len(self), np.float32)
        if known:
            vector[known] = len(known) ** -0.5
        return vector


def _terms(text: str) -> set[str]:
    words = re.findall(r"[^\W_]+", text.casefold())
    return {*words, *(f"{first} {second}" for first, second in itertools.pairwise(words))}
