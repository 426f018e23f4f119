"""Runs a pretrained language model from Hugging Face on pwjit, and compares it with eager PyTorch.

Eager runs in float64, since in float32 its own gradients are off by as much as the tolerance.

pip install transformers
python examples/pretrained.py [MODEL] [DEVICE]       distilbert/distilgpt2 on the CPU by default
"""

import copy
import sys
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import pwjit

TEXT = "A compiler for pointwise kernels has one job, which is to read each tensor only"
TOLERANCE = 1e-4  # of float32 through a whole model, forward and backward


def logits_and_loss(model: Any, tokens: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    logits = model(tokens, use_cache=False).logits[0]
    return logits, torch.nn.functional.cross_entropy(logits[:-1], tokens[0, 1:])


def logits_and_gradients(forward: Any, model: Any, tokens: torch.Tensor) -> list[torch.Tensor]:
    logits, loss = forward(model, tokens)
    gradients = torch.autograd.grad(loss, list(model.parameters()))
    return [logits.detach(), torch.cat([gradient.flatten() for gradient in gradients])]


def agrees(title: str, call: tuple[Any, ...], expected: list[torch.Tensor]) -> bool:
    before = pwjit.stats()["launches"]
    pairs = zip(logits_and_gradients(*call), expected, strict=True)
    launches = pwjit.stats()["launches"] - before
    print(pwjit.torch.report(clear=True))
    errors = [((ours - eager).norm() / eager.norm()).item() for ours, eager in pairs]
    print(f"{title}: {launches} kernels; relative error {errors[0]:.1e} in the logits", end="")
    print(f" and {errors[1]:.1e} in the gradients\n")
    return launches > 0 and all(error < TOLERANCE for error in errors)


def main(name: str = "distilbert/distilgpt2", device: str = "cpu") -> int:
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).to(device).eval()
    tokens = AutoTokenizer.from_pretrained(name)(TEXT, return_tensors="pt").input_ids.to(device)
    expected = logits_and_gradients(logits_and_loss, copy.deepcopy(model).double(), tokens)

    fused = torch.compile(logits_and_loss, backend="pwjit")
    compiled = agrees("torch.compile", (fused, model, tokens), expected)
    with pwjit.torch.enable():
        enabled = agrees("enable()", (logits_and_loss, model, tokens), expected)
    return 0 if compiled and enabled else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
