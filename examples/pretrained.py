"""Runs a pretrained language model from Hugging Face on pwjit, and compares it with eager PyTorch.

pip install transformers
python examples/pretrained.py [MODEL] [DEVICE]       distilbert/distilgpt2 on the CPU by default
"""

import sys
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import pwjit

TEXT = "A compiler for pointwise kernels has one job, which is to read each tensor only"
TOLERANCE = 1e-4  # of float32 through a whole model, forward and backward


def logits_and_gradients(model: Any, tokens: torch.Tensor) -> list[torch.Tensor]:
    result = model(tokens, labels=tokens, use_cache=False)
    gradients = torch.autograd.grad(result.loss, list(model.parameters()))
    return [result.logits.detach(), torch.cat([gradient.flatten() for gradient in gradients])]


def agrees(title: str, model: Any, tokens: torch.Tensor, expected: list[torch.Tensor]) -> bool:
    before = pwjit.stats()["launches"]
    pairs = zip(logits_and_gradients(model, tokens), expected, strict=True)
    launches = pwjit.stats()["launches"] - before
    print(pwjit.torch.report(clear=True))
    errors = [(torch.dist(ours, eager) / eager.norm()).item() for ours, eager in pairs]
    print(f"{title}: {launches} kernels; relative error {errors[0]:.1e} in the logits", end="")
    print(f" and {errors[1]:.1e} in the gradients\n")
    return launches > 0 and all(error < TOLERANCE for error in errors)


def main(name: str = "distilbert/distilgpt2", device: str = "cpu") -> int:
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).to(device).eval()
    tokens = AutoTokenizer.from_pretrained(name)(TEXT, return_tensors="pt").input_ids.to(device)
    expected = logits_and_gradients(model, tokens)

    compiled = agrees("torch.compile", torch.compile(model, backend="pwjit"), tokens, expected)
    with pwjit.torch.enable():
        enabled = agrees("enable()", model, tokens, expected)
    return 0 if compiled and enabled else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
