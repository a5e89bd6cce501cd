"""The policy's network in PyTorch. It computes what `runners.policy.transformer` does, under the same names."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from microcosm_core.runners.policy.transformer import NORM_EPSILON, Sizes


class TransformerBlock(nn.Module):
    """One pre-norm block: causal self-attention, then a feed-forward layer."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.heads = sizes.heads
        self.qkv = nn.Linear(sizes.width, 3 * sizes.width, bias=False)
        self.mix = nn.Linear(sizes.width, sizes.width, bias=False)
        self.up = nn.Linear(sizes.width, sizes.hidden, bias=False)
        self.down = nn.Linear(sizes.hidden, sizes.width, bias=False)

    def forward(self, state: Tensor) -> Tensor:
        query, key, value = self.qkv(_norm(state)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        state = state + self.mix(attended.transpose(1, 2).flatten(2))
        return state + self.down(self.up(_norm(state)).relu())


class Transformer(nn.Module):
    """A decoder-only transformer with learned positions."""

    def __init__(self, sizes: Sizes, vocabulary: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocabulary, sizes.width)
        self.positions = nn.Embedding(sizes.context, sizes.width)
        self.blocks = nn.Sequential(*(TransformerBlock(sizes) for _ in range(sizes.layers)))
        self.head = nn.Linear(sizes.width, vocabulary, bias=False)
        for embedding in (self.tokens, self.positions):
            nn.init.normal_(embedding.weight, std=0.5)

    def forward(self, tokens: Tensor, wanted: Tensor | None = None) -> Tensor:
        """Return the logits for the next token at every position of every row, or just where `wanted` is true."""
        state = self.blocks(self.tokens(tokens) + self.positions.weight[: tokens.shape[1]])
        if wanted is not None:
            state = state[wanted]
        return self.head(_norm(state))


def _norm(state: Tensor) -> Tensor:
    return state * torch.rsqrt(state.square().mean(-1, keepdim=True) + NORM_EPSILON)
