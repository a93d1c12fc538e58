"""GPT-2 and CAL's head in PyTorch, on random inputs. Prints the CPU seconds on one thread.

Usage: twins.py gpt2 LENGTHS, or twins.py cal LENGTHS NAMES EPOCHS
"""

import sys
import time

import torch
from torch import Tensor, nn
from torch.nn import functional

STATE, WIDTH, HEADS, PLACES, KINDS, RELATIONS = 768, 64, 4, 8, 6, 6
PASSAGES_A_STEP = 2


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.query, self.key, self.value, self.output = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Dropout(0.1), nn.Linear(2 * WIDTH, WIDTH))

    def forward(self, tokens: Tensor, passage: Tensor | None = None) -> Tensor:
        normed = self.first(tokens)
        seen = normed if passage is None else passage
        query, key, value = (
            part.unflatten(-1, (HEADS, -1)).transpose(1, 2)
            for part in (self.query(normed), self.key(seen), self.value(seen))
        )
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        tokens = tokens + functional.dropout(self.output(attended), 0.1)
        return tokens + self.mlp(self.second(tokens))


class Cal(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.read = nn.Sequential(nn.Dropout(0.3), nn.Linear(STATE, WIDTH), nn.LayerNorm(WIDTH))
        self.kinds, self.query = nn.Embedding(KINDS, WIDTH), nn.Linear(4 * WIDTH + PLACES, 2 * WIDTH)
        self.cross, self.within = Block(), Block()
        self.classifier = nn.Sequential(
            nn.LayerNorm(2 * WIDTH), nn.Linear(2 * WIDTH, WIDTH), nn.GELU(), nn.Linear(WIDTH, RELATIONS)
        )

    def forward(
        self, states: Tensor, shares: Tensor, kinds: Tensor, ends: Tensor, sites: Tensor, places: Tensor
    ) -> Tensor:
        context = self.read(states)
        names, mentions = functional.dropout(shares @ context, 0.1) + self.kinds(kinds), context[sites]
        pairs = torch.cat([torch.cat([names[ends], mentions], 1).view(-1, 4 * WIDTH), places], 1)
        tokens = self.cross((self.query(pairs).view(-1, WIDTH) + mentions)[None], context[None])
        return self.classifier(self.within(tokens.view(-1, 2, WIDTH)).flatten(1))


def cal(lengths: list[int], names: int, epochs: int) -> float:
    pairs, model = names * (names - 1), Cal()
    passages = [
        (
            torch.randn(length, STATE),
            torch.rand(names, length) / length,
            torch.randint(KINDS, (names,)),
            torch.randint(names, (2 * pairs,)),
            torch.randint(length, (2 * pairs,)),
            torch.rand(pairs, PLACES),
        )
        for length in lengths
    ]
    targets, weights = torch.rand(pairs, RELATIONS).round(), torch.rand(pairs, RELATIONS)
    adam = torch.optim.AdamW(model.parameters(), 0.002, weight_decay=0.05, fused=True)
    start = time.process_time()
    for _ in range(epochs):
        for first in range(0, len(passages), PASSAGES_A_STEP):
            adam.zero_grad()
            for passage in passages[first : first + PASSAGES_A_STEP]:
                functional.binary_cross_entropy_with_logits(model(*passage), targets, weights).backward()
            adam.step()
    return time.process_time() - start


def gpt2(lengths: list[int]) -> float:
    import transformers

    model = transformers.GPT2Model(transformers.GPT2Config(n_layer=4)).eval()
    start = time.process_time()
    with torch.inference_mode():
        for length in lengths:
            model(torch.randint(50257, (1, length)), use_cache=False)
    return time.process_time() - start


if __name__ == "__main__":
    torch.set_num_threads(1)
    passage_lengths, sizes = [int(length) for length in sys.argv[2].split(",")], map(int, sys.argv[3:])
    print(gpt2(passage_lengths) if sys.argv[1] == "gpt2" else cal(passage_lengths, *sizes))
