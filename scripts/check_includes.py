#!/usr/bin/env python3
"""Checks that no C file includes a header against the order of the folders."""

import re
import subprocess
import sys
from pathlib import Path

# A folder may include itself and the rows above it, but no other folder of its own row. A file
# belongs to the longest folder that it lies in.
ORDER = """
base
ir cache
lowering
lowering/passes lowering/layout
lowering/plan/vector lowering/plan/simt
lowering/plan
backends/targets
backends/compilers/linker
backends/compilers
backends/compilers/llvm/body backends/compilers/gccjit
backends/compilers/llvm/vector backends/compilers/llvm/simt
backends/compilers/llvm/targets backends/compilers/llvm/spirv
backends/compilers/llvm
backends/devices
backends/devices/cpu backends/devices/cuda backends/devices/opencl
backends/devices/hip
jit
jit/code
jit/call
jit/api
"""
ROWS = {folder: row for row, line in enumerate(ORDER.splitlines()) for folder in line.split()}


def folder_of(path: str) -> str:
    return max((folder for folder in ROWS if path.startswith(folder + "/")), key=len)


def main() -> int:
    root = Path(__file__).parent.parent
    listing = ["git", "ls-files", "--", *(folder + "/*.[ch]" for folder in ROWS)]
    faults = []
    for path in subprocess.check_output(listing, cwd=root, text=True).split():
        for header in re.findall(r'^#include "(.*)"', (root / path).read_text(), re.MULTILINE):
            own, other = folder_of(path), folder_of(header)
            if own != other and ROWS[other] >= ROWS[own]:
                faults.append(f"{path} includes {header}, but {own}/ must not use {other}/")
    print(*faults, sep="\n", end="\n" if faults else "")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
