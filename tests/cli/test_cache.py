import fcntl
import os
from pathlib import Path

import numpy as np
import pytest

KEY = "0123456789abcdef" * 2


@pytest.fixture
def cache(pwjit, monkeypatch):
    monkeypatch.setenv("PWJIT_CACHE_DIR", "cache")
    return Path("cache").resolve()


def report(pwjit, action):
    return dict(line.split(": ") for line in pwjit.succeeds("cache", action).splitlines())


def test_info_counts_what_calls_have_stored(pwjit, cache):
    pwjit.evaluate("x + 1", x=np.ones(3))
    sizes = [path.stat().st_size for path in cache.glob("*.pwj")]
    assert sizes and report(pwjit, "info") == {
        "folder": str(cache),
        "entries": str(len(sizes)),
        "bytes": str(sum(-(-size // 4096) * 4096 for size in sizes)),
        "max bytes": str(2**30),
    }


def test_prune_keeps_the_latest_that_fit(pwjit, cache, monkeypatch):
    cache.mkdir(mode=0o700)
    for digit, used in zip("0123", (30, 10, 40, 20), strict=True):
        (cache / f"{digit * 32}.pwj").write_bytes(bytes(100))
        os.utime(cache / f"{digit * 32}.pwj", (used, used))
    (cache / f"{KEY}{KEY[:16]}.pwjit.tmp").write_bytes(b"from a writer that was killed")
    assert report(pwjit, "prune")["entries"] == "4"
    assert not list(cache.glob("*.tmp"))
    monkeypatch.setenv("PWJIT_CACHE_MAX_BYTES", str(3 * 4096 - 1))
    assert report(pwjit, "prune")["bytes"] == str(2 * 4096)
    assert {path.name[0] for path in cache.glob("*.pwj")} == {"0", "2"}


def test_clear_removes_ours_alone(pwjit, cache):
    pwjit.evaluate("x + 1", x=np.ones(3))
    ours = {*cache.glob("*.pwj"), cache / f"{'e' * 32}.pwj"}
    (cache / f"{KEY}.pwj").mkdir()
    (cache / f"{'f' * 32}.pwj").symlink_to(Path("x.npy").resolve())
    for name in ("notes.pwj", "a.tmp", f"{KEY}.pwj.bak", f"{KEY}.pwj/{KEY}.pwj", f"{'e' * 32}.pwj"):
        (cache / name).touch()
    (cache / f"{KEY}{KEY[:16]}.tmp").touch()
    before = set(Path.cwd().rglob("*"))
    assert report(pwjit, "clear")["entries"] == "0"
    assert set(Path.cwd().rglob("*")) == before - ours
    assert pwjit.evaluate("x + 1", x=np.ones(1)) == 2


@pytest.mark.parametrize("action", ["info", "prune", "clear"])
def test_no_file_is_made(pwjit, monkeypatch, action):
    assert "is off" in report(pwjit, action)["folder"]
    for folder in ("missing", "."):
        monkeypatch.setenv("PWJIT_CACHE_DIR", folder)
        assert report(pwjit, action)["entries"] == "0"
    assert not pwjit.files()


def test_an_unusable_folder_is_a_failure(pwjit, cache):
    cache.touch()
    assert "Not a directory" in pwjit.refuses("cache", "info")
    cache.unlink()
    cache.mkdir()
    cache.chmod(0o777)
    (cache / f"{KEY}.pwj").touch()
    assert "anyone can write to it" in pwjit.refuses("cache", "clear")


def test_a_lock_that_stays_held_is_a_failure(pwjit, cache):
    pwjit.evaluate("x + 1", x=np.ones(3))
    entries = set(cache.glob("*.pwj"))
    with (cache / "pwjit.ledger").open("r+b") as ledger:
        fcntl.lockf(ledger, fcntl.LOCK_EX, 1)
        result = pwjit("cache", "clear")
        assert result.returncode == 1 and "holds the lock on pwjit.ledger" in result.stderr
        assert report(pwjit, "info")["entries"] == str(len(entries))


@pytest.mark.parametrize("words", [[], ["purge"], ["info", "clear"]])
def test_misuse(pwjit, words):
    assert "info|prune|clear" in pwjit.refuses("cache", *words, status=2)
