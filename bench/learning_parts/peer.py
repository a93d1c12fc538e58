"""A network in PyTorch, and its weights in the order in which ours makes them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn


@dataclass
class Layout:
    """A row is its numbers, then a code for each categorical column."""

    numbers: int
    categories: list[int]

    @property
    def wide(self) -> int:
        return self.numbers + sum(self.categories)

    def draw(self, rows: int) -> Tensor:
        codes = [torch.randint(count, (rows, 1)).float() for count in self.categories]
        return torch.cat([torch.randn(rows, self.numbers), *codes], 1)

    def split(self, rows: Tensor) -> dict[str, Tensor]:
        return {"continuous": rows[:, : self.numbers].clone(), "categorical": rows[:, self.numbers :].long()}

    def one_hot(self, rows: Tensor) -> Tensor:
        codes = [torch.eye(count)[rows[:, self.numbers + at].long()] for at, count in enumerate(self.categories)]
        return torch.cat([rows[:, : self.numbers], *codes], 1)


@dataclass
class Peer:
    """`outputs` and `loss` take what `prepare` makes of the rows, which is not timed."""

    source: str
    layout: Layout
    module: nn.Module
    weights: Callable[[], list[Tensor]]
    prepare: Callable[[Tensor], object]
    outputs: Callable[..., Tensor]
    loss: Callable[..., Tensor] | None = None
    class_count: int = 2

    def training_loss(self, prepared: object, classes: Tensor) -> Tensor:
        return (
            self.loss(prepared, classes) if self.loss else nn.functional.cross_entropy(self.outputs(prepared), classes)
        )


def layers(*modules: nn.Module) -> list[Tensor]:
    """The weights of all the standard layers within `modules`."""
    return [weight for module in modules for weight in walk(module)]


def walk(module: nn.Module) -> Iterator[Tensor]:
    if isinstance(module, nn.Linear):
        yield from [module.weight.T] if module.bias is None else [module.weight.T, module.bias]
    elif isinstance(module, nn.Conv1d):
        yield from [module.weight.permute(2, 1, 0), module.get_parameter("bias")]
    elif isinstance(module, nn.Embedding):
        yield module.weight
    elif isinstance(module, nn.LayerNorm):
        yield from [module.weight, module.bias]
    elif isinstance(module, nn.BatchNorm1d):
        yield from [module.weight, module.bias, module.get_buffer("running_mean"), module.get_buffer("running_var")]
    elif isinstance(module, nn.MultiheadAttention):
        for weight, bias in zip(module.in_proj_weight.chunk(3), module.in_proj_bias.chunk(3), strict=True):
            yield from [weight.T, bias]
        yield from walk(module.out_proj)
    elif isinstance(module, nn.LSTM):
        for of_input, of_state, input_bias, state_bias in module.all_weights:
            yield from [of_input.T, input_bias + state_bias, of_state.T]
    else:
        yield from layers(*module.children())
