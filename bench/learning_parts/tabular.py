"""pytorch_tabular's models, with the settings of the SS7 paper's code."""

import itertools
from collections.abc import Callable
from typing import Any

import pandas as pd
import torch
from pytorch_tabular import TabularModel, models
from pytorch_tabular.config import DataConfig, OptimizerConfig, TrainerConfig
from pytorch_tabular.ssl_models.dae import DenoisingAutoEncoderConfig
from torch import Tensor, nn

from .peer import Layout, Peer, layers

# We scale the numbers once, when the table is read.
PLAIN = {"batch_norm_continuous_input": False, "embedding_dropout": 0.0}


def built(layout: Layout, config: object) -> Any:
    """The library's own model for a table. It adds a code for unseen categories, as we do."""
    numbers = {f"n{at}": [float(row) for row in range(64)] for at in range(layout.numbers)}
    codes = {f"c{at}": [str(row % (count - 1)) for row in range(64)] for at, count in enumerate(layout.categories)}
    table = pd.DataFrame(numbers | codes | {"label": [row % 2 for row in range(64)]})
    data = DataConfig(target=["label"], continuous_cols=list(numbers), categorical_cols=list(codes))
    trainer = TrainerConfig(accelerator="cpu", checkpoints=None)
    model = TabularModel(
        data_config=data, model_config=config, optimizer_config=OptimizerConfig(), trainer_config=trainer, verbose=False
    )
    return model.prepare_model(model.prepare_dataloader(table, table))


def classifier(layout: Layout, config: type, weights: Callable[[Any], list[Tensor]], **settings: object) -> Peer:
    model = built(layout, config(task="classification", **PLAIN, **settings))
    return Peer("pytorch_tabular", layout, model, lambda: weights(model), layout.split, lambda x: model(x)["logits"])


def category_table(embedding: Any) -> Tensor:
    tables = zip(embedding.cat_embedding_layers, embedding.categorical_cardinality, strict=True)
    return torch.cat([table(torch.arange(count)) for table, count in tables])


def tokens(embedding: Any, *extra: Tensor) -> list[Tensor]:
    biases = torch.cat([embedding.cont_embedding_bias, embedding.cat_embedding_bias, *extra])
    return [embedding.cont_embedding_layer.weight, category_table(embedding), biases]


def blocks(model: Any) -> list[Tensor]:
    weights = []
    for block in model.backbone.transformer_blocks:
        feed = block.pos_wise_ff.ffn
        weights += [part.T for part in block.mha.to_qkv.weight.chunk(3)]
        weights += layers(
            block.mha.to_out, feed.layer1, feed.linear_v, feed.layer2, block.attn_add_norm, block.ff_add_norm
        )
    return weights


def autoint(layout: Layout) -> Peer:
    def weights(model: Any) -> list[Tensor]:
        return tokens(model.embedding_layer) + layers(model.backbone, model.head)

    settings = {"embedding_dim": 16, "attn_embed_dim": 32, "num_heads": 2, "num_attn_blocks": 3, "attn_dropouts": 0.1}
    return classifier(layout, models.AutoIntConfig, weights, has_residuals=True, **settings)


def category_embedding(layout: Layout) -> Peer:
    def weights(model: Any) -> list[Tensor]:
        return layers(model.embedding_layer, model.backbone, model.head)

    return classifier(layout, models.CategoryEmbeddingModelConfig, weights, layers="32-64-16", dropout=0.1)


def ft_transformer(layout: Layout) -> Peer:
    def weights(model: Any) -> list[Tensor]:
        return tokens(model.embedding_layer, model.backbone.add_cls.weight[None]) + blocks(model) + layers(model.head)

    settings = {"input_embed_dim": 16, "num_heads": 8, "num_attn_blocks": 6, "attn_feature_importance": False}
    return classifier(layout, models.FTTransformerConfig, weights, **settings)


def tab_transformer(layout: Layout) -> Peer:
    def weights(model: Any) -> list[Tensor]:
        return [category_table(model.embedding_layer), *blocks(model), *layers(model.head)]

    settings = {"input_embed_dim": 32, "num_heads": 8, "num_attn_blocks": 6, "head_config": {"layers": "64-32-16"}}
    return classifier(layout, models.TabTransformerConfig, weights, **settings)


def node(layout: Layout) -> Peer:
    def weights(model: Any) -> list[Tensor]:
        found = layers(model.embedding_layer)
        for trees in model.backbone.dense_block:
            selectors = trees.feature_selection_logits.permute(1, 2, 0)
            found += [selectors, trees.feature_thresholds, trees.log_temperatures, trees.response]
        return found

    settings = {"num_layers": 3, "num_trees": 10, "depth": 6, "additional_tree_output_dim": 3, "input_dropout": 0.1}
    return classifier(layout, models.NodeConfig, weights, **settings)


def gate(layout: Layout) -> Peer:
    def weights(model: Any) -> list[Tensor]:
        found, units = layers(model.embedding_layer), model.backbone.gflus
        for mask, gates, candidate in zip(units.feature_masks, units.W_in, units.W_out, strict=True):
            found += [mask, *layers(gates, candidate)]
        for tree in model.backbone.trees:
            for level in range(tree.depth):
                stumps = [tree.get_submodule(f"decision_stump_{level}_{at}") for at in range(1 << level)]
                parts = [(stump.feature_mask, stump.cut_points.T, stump.leaf_responses.T) for stump in stumps]
                found += [torch.stack(part) for part in zip(*parts, strict=True)]
        return [*found, *layers(model.backbone.tree_attention, model.head), model.head.eta]

    settings = {"gflu_stages": 3, "num_trees": 10, "tree_depth": 4, "chain_trees": True, "tree_wise_attention": True}
    functions = {"feature_mask_function": "sparsemax", "binning_activation": "entmoid"}
    return classifier(layout, models.GatedAdditiveTreeEnsembleConfig, weights, **settings, **functions)


def tabnet(layout: Layout) -> Peer:
    def transformer(part: Any) -> list[Tensor]:
        return layers(*(unit.bn for unit in part.shared.glu_layers), part.specifics)

    def weights(model: Any) -> list[Tensor]:
        # The library puts the categories before the numbers.
        network = model.backbone.tabnet
        encoder, count = network.tabnet.encoder, len(layout.categories)
        embedded = network.post_embed_dim - layout.numbers
        first, second = layers(encoder.initial_splitter.shared.shared_layers)
        found = layers(network.embedder) + [part.roll(-embedded, 0) for part in [*layers(encoder.initial_bn), first]]
        found += [second, *transformer(encoder.initial_splitter)]
        for attention, step in zip(encoder.att_transformers, encoder.feat_transformers, strict=True):
            found += [part.roll(-count, -1) for part in layers(attention)] + transformer(step)
        return found + layers(network.tabnet.final_mapping)

    settings = {"n_d": 8, "n_a": 8, "n_steps": 3, "gamma": 1.3, "virtual_batch_size": 32}
    return classifier(layout, models.TabNetModelConfig, weights, **settings)


def dae(layout: Layout) -> Peer:
    """A step is one of pre-training; the outputs are those of the head on the encoder."""
    coder = {"task": "backbone", "layers": "128-64-32"}
    config = DenoisingAutoEncoderConfig(
        encoder_config=models.CategoryEmbeddingModelConfig(**coder),
        decoder_config=models.CategoryEmbeddingModelConfig(**coder),
        noise_strategy="zero",
        default_noise_probability=0.7,
        max_onehot_cardinality=max(layout.categories),
        batch_norm_continuous_input=False,
        embedding_dropout=0.0,
    )
    model, widths = built(layout, config), [32, 512, 256, 512, 64]
    model.log = lambda *_, **__: None
    hidden = [part for pair in itertools.pairwise(widths) for part in (nn.Linear(*pair), nn.ReLU())]
    head = nn.Sequential(*hidden, nn.Linear(64, 2))

    def weights() -> list[Tensor]:
        codes, (first, *rest) = sum(layout.categories), layers(model.encoder, head, model.decoder)
        restore = layers(model.reconstruction.numerical_linear, model.reconstruction.categorical_linears)
        mask = [part.roll(-codes, -1) for part in layers(model.mask_reconstruction)]
        return [first.roll(-codes, 0), *rest, torch.cat(restore[::2], 1), torch.cat(restore[1::2]), *mask]

    def loss(prepared: object, _: Tensor) -> Tensor:
        return model.calculate_loss(model(prepared), "train")

    whole = nn.ModuleList([model, head])
    return Peer("pytorch_tabular", layout, whole, weights, layout.split, lambda x: head(model.featurize(x)), loss)
