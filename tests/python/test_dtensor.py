"""Kernels on DTensors, in two processes over gloo on loopback. dtensor_rank.py has the checks."""

import os
import subprocess
import sys
import time
from pathlib import Path


def test_two_ranks(tmp_path):
    settings = {"GLOO_SOCKET_IFNAME": "lo", "PWJIT_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, Path(__file__).with_name("dtensor_rank.py")]
    ranks = [
        subprocess.Popen([*command, rank, tmp_path / "rendezvous"], env=os.environ | settings)
        for rank in "01"
    ]
    try:
        # A rank that fails would leave the other waiting for it.
        while None in (codes := [rank.poll() for rank in ranks]) and not any(codes):
            time.sleep(0.1)
    finally:
        for rank in ranks:
            rank.kill()
            rank.wait()
    assert codes == [0, 0]
