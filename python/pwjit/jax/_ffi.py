"""The primitive as a custom call, which native/xla/handler.c serves."""

import hashlib
import json
import struct
from typing import Any

import jax
import numpy as np
from jax.interpreters import mlir

from pwjit import _native
from pwjit._inference import Rules
from pwjit._kernel import described_kernel
from pwjit.jax._call import Call, call_p

_TARGET = "pwjit"


def parse(description: str) -> object:
    """For a handler that meets a kernel which this process has not lowered, or not lately."""
    rules, kernel = json.loads(description)
    return Rules(*rules).parse(described_kernel(kernel))


def _lower(context: Any, *operands: Any, call: Call) -> Any:
    kernel = call.kernel if call.may_wait else call.kernel._without_waiting()
    description = json.dumps([call.rules, kernel._description])
    digest = hashlib.blake2b(description.encode(), digest_size=16).digest()
    _native.xla_keep(digest, parse(description))
    site = struct.pack("=16sQ", digest, call.batch_rank)
    site += b"".join(struct.pack("=HHI16s", *each) for each in call.inputs)
    words = np.frombuffer(site, np.int64)
    return jax.ffi.ffi_lowering(_TARGET)(context, *operands, call=words, kernel=description)


for _platform, _handler in _native.xla_handlers().items():
    jax.ffi.register_ffi_target(
        _TARGET, _handler, "cpu" if _platform == "cpu" else _platform.upper()
    )
    mlir.register_lowering(call_p, _lower, _platform)
