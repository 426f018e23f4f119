"""Output files appear whole or not at all."""

import ctypes
import io
import os
import resource
import signal
import stat
import struct
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

PAIR = "def f(x): return x + 1, x + 2"
ENDLESS = "def f(x):\n    while x >= 0:\n        x = x + 1\n    return x"


@pytest.fixture(autouse=True)
def operand(pwjit):
    np.save("x.npy", np.zeros(1000))


def test_two_inputs_can_be_swapped(pwjit):
    np.save("w.npy", np.ones(1000, np.int8))
    pwjit.succeeds(
        "run", "def f(x, w): return w, x", "x=x.npy", "w=w.npy", "-o", "x.npy", "-o", "w.npy"
    )
    assert np.load("x.npy").tobytes() == np.ones(1000, np.int8).tobytes()
    assert np.load("w.npy").tobytes() == np.zeros(1000).tobytes()
    assert sorted(os.listdir()) == ["w.npy", "x.npy"]


def test_modes_and_links_are_kept(pwjit):
    os.chmod("x.npy", 0o604)
    os.symlink("x.npy", "link.npy")
    pwjit.succeeds("run", PAIR, "x=x.npy", "-o", "link.npy", "-o", "new.npy", umask=0o027)
    assert Path("link.npy").is_symlink() and np.load("x.npy")[0] == 1
    assert [stat.S_IMODE(os.stat(path).st_mode) for path in ("x.npy", "new.npy")] == [0o604, 0o640]


def test_a_pipe_is_written_to_and_not_replaced(pwjit):
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        pwjit.succeeds("run", "x + 1", "x=x.npy", "-o", "pipe")
        assert np.load(io.BytesIO(pipe.read())).sum() == 1000
    assert Path("pipe").is_fifo()


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ("missing/z.npy", "missing/z.npy: No such file"),
        ("folder", "folder: Is a directory"),
        ("folder/../x.npy", "same file"),
        ("z.npy:int8", "int8"),
        ("z.npy:int7", "no dtype 'int7'"),
        ("z" * 300, "too long"),
    ],
)
def test_one_bad_output_stops_all(pwjit, second, cause):
    os.mkdir("folder")
    assert cause in pwjit.refuses("run", PAIR, "x=x.npy", "-o", "x.npy", "-o", second)


def test_no_room(pwjit):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    assert "too large" in pwjit.refuses("run", "x", "x=x.npy", "-o", "y.npy", preexec_fn=limit)


def test_a_failure_in_the_middle_of_the_kernel(pwjit):
    words = ["run", ENDLESS, "x=x.npy", "-o", "x.npy", "--max-iterations", "50"]
    assert "max_iterations" in pwjit.refuses(*words)


def test_a_failure_in_the_middle_of_the_kernel_on_gpu(pwjit, gpu):
    words = ["run", ENDLESS, "x=x.npy", "-o", "x.npy", "--max-iterations", "50", "--device", gpu]
    assert "max_iterations" in pwjit.refuses(*words)


def test_a_signal_leaves_nothing_behind(pwjit):
    words = ["run", ENDLESS, "x=x.npy", "-o", "y.npy", "--max-iterations", str(10**9)]
    with subprocess.Popen([pwjit.program, *words]) as process:
        while len(os.listdir()) == 1 and process.poll() is None:
            time.sleep(0.01)
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert os.listdir() == ["x.npy"]


# ---- Descriptors ---------------------------------------------------------------------------------

RUN = ["run", "x + 1", "x=x.npy"]
EMIT = ["emit", "x + 1", "x=float32", "--format", "ir"]


def expected_bytes(pwjit, command):
    pwjit.succeeds(*command, "-o", "plain")
    return Path("plain").read_bytes()


@pytest.mark.parametrize("command", [RUN, EMIT], ids=["run", "emit"])
@pytest.mark.parametrize(
    "redirection",
    [
        "- >> log",
        "/dev/stdout >> log",
        "/dev/stderr 2>> log",
        "/dev/fd/7 7>> log",
        "/proc/self/fd/1 >> log",
        "/proc/thread-self/fd/1 >> log",
        "/dev/fd/../fd/1 >> log",
        "link >> log",
    ],
)
def test_a_descriptor_is_appended_to(pwjit, command, redirection):
    Path("log").write_bytes(b"earlier\n")
    os.symlink("/dev/stdout", "link")
    subprocess.run(["sh", "-c", f'"$@" -o {redirection}', "", pwjit.program, *command], check=True)
    assert Path("log").read_bytes() == b"earlier\n" + expected_bytes(pwjit, command)
    assert sorted(os.listdir()) == ["link", "log", "plain", "x.npy"]


def test_a_descriptor_keeps_its_place_among_other_writers(pwjit):
    script = '{ echo before; "$@" -o /dev/stdout; echo after; } > log'
    subprocess.run(["sh", "-c", script, "", pwjit.program, *RUN], check=True)
    assert Path("log").read_bytes() == b"before\n" + expected_bytes(pwjit, RUN) + b"after\n"


def test_another_processs_descriptor_is_appended_to(pwjit):
    with open("log", "wb", buffering=0) as log:
        log.write(b"earlier\n")
        pwjit.succeeds(*RUN, "-o", f"/proc/{os.getpid()}/fd/{log.fileno()}")
    assert Path("log").read_bytes() == b"earlier\n" + expected_bytes(pwjit, RUN)


def test_outputs_follow_each_other_down_a_pipe_that_does_not_block(pwjit):
    np.save("x.npy", np.zeros(100_000))
    words = ["run", PAIR, "x=x.npy", "-o", "-", "-o", "-:float32"]
    piped = pwjit.succeeds(*words, text=False, preexec_fn=lambda: os.set_blocking(1, False))
    stream = io.BytesIO(piped)
    first, second = np.load(stream), np.load(stream)
    assert (first.sum(), second.sum(), second.dtype) == (100_000, 200_000, np.float32)


@pytest.mark.parametrize("descriptor", range(3, 8))
def test_a_descriptor_that_was_not_inherited_is_refused(pwjit, descriptor):
    words = ["run", PAIR, "x=x.npy", "-o", "x.npy", "-o", f"/dev/fd/{descriptor}"]
    assert f"cannot write /dev/fd/{descriptor}" in pwjit.refuses(*words)


def test_a_descriptor_for_reading_is_refused(pwjit):
    with open("x.npy", "rb") as file:
        assert "Bad file descriptor" in pwjit.refuses(*RUN, "-o", "/dev/stdin", stdin=file)


def test_closed_standard_descriptors_let_no_message_into_a_file(pwjit):
    script = 'PWJIT_LOG=info "$@" -o y.npy <&- >&- 2>&-'
    subprocess.run(["sh", "-c", script, "", pwjit.program, *RUN], check=True)
    assert Path("y.npy").read_bytes() == expected_bytes(pwjit, RUN)


def test_a_full_device_stops_the_other_outputs(pwjit):
    words = ["run", PAIR, "x=x.npy", "-o", "x.npy", "-o", "/dev/full"]
    assert "No space left" in pwjit.refuses(*words)


# ---- Names ---------------------------------------------------------------------------------------


@pytest.mark.parametrize(
    "name",
    ["y.npz:name", "y.npz", "y.csv", "Y.CSV", "y.pt", "y.h5", "y.bin", "y.npy.gz", "kernel.pw"],
)
def test_run_refuses_the_name_of_another_format(pwjit, name):
    assert "only .npy and .safetensors" in pwjit.refuses(*RUN, "-o", name)
    assert "only .npy and .safetensors" in pwjit.refuses(*RUN, "-o", f"{name}:float32")


@pytest.mark.parametrize("name", ["y", "y.NPY", "y.npy.tmp", "tmp.Xk3vQ9aLmZ", "folder.csv/y"])
def test_run_takes_a_name_that_promises_no_other_format(pwjit, name):
    os.mkdir("folder.csv")
    pwjit.succeeds(*RUN, "-o", name)
    assert np.load(name).sum() == 1000


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("-o x.npy", "does not write .npy"),
        ("-o kernel.py", "does not write .py"),
        ("-o kernel.o", "needs --format object"),
        ("-o kernel.ll", "needs --format llvm"),
        ("-o kernel.ptx", "needs --target sm_NN"),
        ("-o kernel.spv --format object", "needs --target spirv64"),
        ("-o kernel.cubin --format object --target sm_90", "does not write .cubin"),
    ],
)
def test_emit_refuses_a_name_that_does_not_fit(pwjit, words, cause):
    assert cause in pwjit.refuses("emit", "x + 1", "x=float32", *words.split())


def test_emit_takes_a_name_that_fits(pwjit):
    pwjit.succeeds("emit", "x + 1", "x=float32", "--target", "sm_90", "-o", "kernel.ptx")
    assert ".target sm_90" in Path("kernel.ptx").read_text()


# ---- What a file keeps ---------------------------------------------------------------------------

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
ACCESS_ACL, DEFAULT_ACL = "system.posix_acl_access", "system.posix_acl_default"


def drop_privileges():
    """Leaves root no capability after exec, so that it is as any other user."""
    pr_set_securebits, no_root = 28, 1
    assert os.geteuid() != 0 or ctypes.CDLL(None).prctl(pr_set_securebits, no_root, 0, 0, 0) == 0


def acl_that_lets_read(user):
    entries = [(1, 6, -1), (2, 4, user), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def set_attribute(path, name, value):
    try:
        os.setxattr(path, name, value)
    except OSError as error:
        pytest.skip(f"this file system takes no {name}: {error}")


def attributes(path):
    status = os.stat(path)
    extended = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return status.st_uid, status.st_gid, status.st_mode, extended


def check_replaced_and_kept(pwjit, **options):
    before = attributes("x.npy"), sorted(os.listdir())
    pwjit.succeeds(*RUN, "-o", "x.npy", **options)
    assert np.load("x.npy").sum() == 1000
    assert (attributes("x.npy"), sorted(os.listdir())) == before


def test_dangling_links_are_kept(pwjit):
    os.mkdir("folder")
    os.symlink("folder/second.npy", "first.npy")
    os.symlink("y.npy", "folder/second.npy")
    pwjit.succeeds(*RUN, "-o", "first.npy")
    assert Path("first.npy").is_symlink() and Path("folder/second.npy").is_symlink()
    assert np.load("folder/y.npy").sum() == 1000


@pytest.mark.parametrize(("target", "cause"), [("link", "Too many levels"), ("no/y", "No such")])
def test_a_link_that_leads_nowhere_is_refused(pwjit, target, cause):
    os.symlink(target, "link")
    assert cause in pwjit.refuses(*RUN, "-o", "link")
    assert os.readlink("link") == target


@needs_root
@pytest.mark.parametrize("before_exec", [None, drop_privileges], ids=["root", "another user"])
def test_the_owner_and_group_are_kept(pwjit, before_exec):
    os.chown("x.npy", 1234, 5678)
    os.chmod("x.npy", 0o666)
    check_replaced_and_kept(pwjit, preexec_fn=before_exec)


@pytest.mark.parametrize(
    ("name", "value"), [("user.origin", b"run 7"), (ACCESS_ACL, acl_that_lets_read(1234))]
)
def test_extended_attributes_and_acls_are_kept(pwjit, name, value):
    set_attribute("x.npy", name, value)
    check_replaced_and_kept(pwjit)


def test_a_folders_default_acl_goes_to_new_files_alone(pwjit):
    set_attribute(".", DEFAULT_ACL, acl_that_lets_read(1234))
    check_replaced_and_kept(pwjit)
    pwjit.succeeds(*RUN, "-o", "y.npy")
    Path("ordinary").touch()
    assert attributes("y.npy") == attributes("ordinary")


@pytest.mark.parametrize("dtype", ["float32", "complex128"], ids=["shorter", "longer"])
def test_hard_links_are_kept(pwjit, dtype):
    os.link("x.npy", "other.npy")
    pwjit.succeeds(*RUN, "-o", f"plain:{dtype}")
    pwjit.succeeds(*RUN, "-o", f"x.npy:{dtype}")
    assert Path("other.npy").read_bytes() == Path("plain").read_bytes()
    assert os.path.samefile("x.npy", "other.npy")
    assert sorted(os.listdir()) == ["other.npy", "plain", "x.npy"]


def test_a_file_with_hard_links_is_untouched_by_a_failure(pwjit):
    os.link("x.npy", "other.npy")
    words = ["run", PAIR, "x=x.npy", "-o", "x.npy", "-o", "/dev/full"]
    assert "No space left" in pwjit.refuses(*words)


def test_a_read_only_file_is_refused(pwjit):
    os.chmod("x.npy", 0o444)
    assert "Permission denied" in pwjit.refuses(*RUN, "-o", "x.npy", preexec_fn=drop_privileges)


def test_two_outputs_that_are_one_file_are_refused(pwjit):
    os.link("x.npy", "hard.npy")
    os.symlink("new.npy", "dangling.npy")
    for first, second in [("x.npy", "hard.npy"), ("new.npy", "dangling.npy")]:
        assert "same file" in pwjit.refuses("run", PAIR, "x=x.npy", "-o", first, "-o", second)
    with open("x.npy", "ab") as file:
        assert "same file" in pwjit.refuses(
            "run", PAIR, "x=x.npy", "-o", "x.npy", "-o", "-", stdout=file
        )


# ---- Files that change under a run ---------------------------------------------------------------


def run_while(pwjit, disturb):
    """Calls `disturb` once the input and the first output are mapped. The run cannot go on until
    the second output, a named pipe, has a reader."""
    np.save("x.npy", np.zeros(1 << 20))
    os.utime("x.npy", (0, 0))
    os.mkfifo("pipe")
    words = ["run", PAIR, "x=x.npy", "-o", "y.npy", "-o", "pipe", "--threads", "4"]
    with subprocess.Popen([pwjit.program, *words], stderr=subprocess.PIPE, text=True) as process:
        while ".pwjit-" not in Path(f"/proc/{process.pid}/maps").read_text():
            assert process.poll() is None
            time.sleep(0.005)
        disturb()
        assert not Path("pipe").read_bytes()
        message = process.stderr.read()
    assert process.returncode == 1 and message.count("pwjit: ") == 1, message
    assert sorted(os.listdir()) == ["pipe", "x.npy"]
    return message


@pytest.mark.parametrize("size", [0, 1 << 22, (8 << 20) + 120], ids=["all", "half", "one element"])
def test_an_input_that_is_truncated(pwjit, size):
    assert "x.npy: the file was truncated" in run_while(pwjit, lambda: os.truncate("x.npy", size))


def test_an_input_that_is_rewritten(pwjit):
    message = run_while(pwjit, lambda: np.save("x.npy", np.ones(1 << 20)))
    assert "x.npy: the file was changed" in message


def test_an_output_that_loses_its_room(pwjit):
    """A disk that fills up in spite of the reservation gives the same fault as this."""
    message = run_while(pwjit, lambda: os.truncate(next(Path().glob(".pwjit-*")), 0))
    assert "y.npy: the disk filled up" in message
