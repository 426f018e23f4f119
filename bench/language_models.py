"""Models from Hugging Face's transformers, with random weights and their own losses.

Each has a size for a GPU, in bfloat16, and a smaller one for a CPU, in float32.
"""

import importlib
from collections.abc import Callable
from typing import Any

Workload = tuple[Any, dict[str, Any]]  # a model, and the keywords to call it with


def _model(name: str, config: str, **settings: Any) -> Any:
    transformers = importlib.import_module("transformers")
    transformers.logging.set_verbosity_error()
    return getattr(transformers, name)(getattr(transformers, config)(**settings))


def _text(model: Any, batch: int, length: int) -> Workload:
    tokens = importlib.import_module("torch").randint(model.config.vocab_size, (batch, length))
    return model, {"input_ids": tokens, "labels": tokens}


def _images(model: Any, batch: int, side: int) -> Workload:
    torch = importlib.import_module("torch")
    labels = torch.randint(model.config.num_labels, (batch,))
    return model, {"pixel_values": torch.randn(batch, 3, side, side), "labels": labels}


def _encoder(width: int) -> dict[str, int]:
    heads = {"num_attention_heads": width // 64, "num_hidden_layers": 4}
    return {"hidden_size": width, "intermediate_size": 4 * width, **heads}


def llama(is_large: bool) -> Workload:
    width = 1024 if is_large else 256
    sizes = _encoder(width) | {"intermediate_size": width * 11 // 4}
    sizes |= {"num_key_value_heads": width // 256, "vocab_size": 32000 if is_large else 4096}
    model = _model("LlamaForCausalLM", "LlamaConfig", use_cache=False, **sizes)
    return _text(model, 8, 1024) if is_large else _text(model, 2, 256)


def gpt2(is_large: bool) -> Workload:
    sizes = {} if is_large else {"n_embd": 256, "n_head": 4, "vocab_size": 4096}
    model = _model("GPT2LMHeadModel", "GPT2Config", n_layer=4, use_cache=False, **sizes)
    return _text(model, 8, 1024) if is_large else _text(model, 2, 256)


def bert(is_large: bool) -> Workload:
    sizes = _encoder(768 if is_large else 256) | ({} if is_large else {"vocab_size": 4096})
    dropout = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    model = _model("BertForMaskedLM", "BertConfig", **sizes, **dropout)
    model, inputs = _text(model, 16, 512) if is_large else _text(model, 4, 128)
    mask = inputs["input_ids"].new_ones(inputs["input_ids"].shape)
    mask[1:, -16:] = 0  # as a tokenizer pads the shorter texts of a batch
    return model, inputs | {"attention_mask": mask}


def vit(is_large: bool) -> Workload:
    sizes = _encoder(768 if is_large else 256)
    model = _model("ViTForImageClassification", "ViTConfig", num_labels=1000, **sizes)
    return _images(model, 64 if is_large else 2, 224)


def resnet(is_large: bool) -> Workload:
    """ResNet-18."""
    sizes = {"layer_type": "basic", "depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512]}
    model = _model("ResNetForImageClassification", "ResNetConfig", num_labels=1000, **sizes)
    return _images(model, 128, 224) if is_large else _images(model, 4, 96)


MODELS: dict[str, Callable[[bool], Workload]] = {
    each.__name__: each for each in (llama, gpt2, bert, vit, resnet)
}
