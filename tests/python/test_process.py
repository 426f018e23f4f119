"""pwjit as a guest in a process: signals, other libraries' threads, and small stacks."""

import os
import textwrap

import pytest
from support import run_python

PRELUDE = """
import os, signal, threading
import numpy as np
import pwjit

signal.setitimer(signal.ITIMER_VIRTUAL, 100)  # ends a child whose kernel cannot be stopped

ENDLESS = '''
def f(x):
    while x != 0:
        x = x * 5 | 1
    return x
'''

def is_interrupted(call):
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    try:
        call()
    except KeyboardInterrupt:
        return True
    return False

def count_workers():
    tasks = os.listdir("/proc/self/task")
    return sum(open(f"/proc/self/task/{task}/comm").read() == "pwjit\\n" for task in tasks)
"""


def run(program, **environment):
    program = PRELUDE + textwrap.dedent(program) + "\nprint('done', flush=True)\nos._exit(0)"
    assert run_python(program, **environment) == "done\n"


@pytest.mark.parametrize("backend", ["llvm", "interpreter"])
def test_ctrl_c_ends_a_kernel(backend):
    run(
        """
        k = pwjit.kernel(ENDLESS, max_iterations=2**62)
        for size in 4, 1 << 18:
            for _ in range(20):  # so that the call is a prepared one
                assert not k(np.zeros(size, np.int64)).any()
            assert is_interrupted(lambda: k(np.ones(size, np.int64)))
            assert not k(np.zeros(size, np.int64)).any()
        assert is_interrupted(lambda: k(np.int64(1)))
        """,
        PWJIT_BACKEND=backend,
    )


def test_ctrl_c_is_seen_while_another_thread_loops_on_a_small_array():
    run("""
        k = pwjit.kernel(ENDLESS, max_iterations=2**62)
        for _ in range(20):
            k(np.zeros(4, np.int64))
        thread = threading.Thread(target=k, args=[np.ones(4, np.int64)])
        assert is_interrupted(lambda: (thread.start(), thread.join()))
    """)


def test_ctrl_c_ends_a_compile():
    run("""
        lines = "".join(f" x = x * x % 251 + {i}\\n" for i in range(3000))
        k = pwjit.kernel(f"def f(x):\\n{lines} return x")
        x = np.ones(4, np.int32)
        assert is_interrupted(lambda: k(x))
        assert is_interrupted(lambda: k.explain(x, format="asm"))
        assert pwjit.stats()["compiles"] == 0
        assert pwjit.kernel("x + 1")(x).tolist() == [2] * 4
    """)


def test_a_handler_that_does_not_raise_lets_the_call_finish():
    run("""
        k = pwjit.kernel('''
        def f(x, n):
            for i in range(n):
                x = (x * 5 + 1) & 0xffff
            return x
        ''', max_iterations=2**62)
        x = np.arange(64)
        k(x, 0)
        results = []
        signal.signal(signal.SIGALRM, lambda *_: results.append(k(x, 1)))
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
        rounds = 1 << 16  # the period of that sequence
        while True:
            results.clear()
            y = k(x, rounds)
            assert (y == x).all()
            if len(results) > 2:  # some of them were in the middle of the call
                break
            rounds *= 2
        assert all((result == x * 5 + 1).all() for result in results[:3])
    """)


def test_autograd_hears_of_an_interrupted_write():
    run("""
        import torch
        k = pwjit.kernel(ENDLESS, max_iterations=2**62)
        x = torch.zeros(1 << 12, dtype=torch.int64)
        k(x, out=x)
        x[-1] = 1
        version = x._version
        assert is_interrupted(lambda: k(x, out=x))
        assert x._version > version
    """)


needs_two_cpus = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is one CPU")


@needs_two_cpus
def test_calls_on_tensors_follow_pytorchs_thread_count():
    run(
        """
        import torch
        k = pwjit.kernel("x + 1")
        x = torch.zeros(1 << 21)
        for count in 1, 2:
            torch.set_num_threads(count)
            for _ in range(20):  # so that the call is a prepared one
                assert k(x).sum() == len(x)
            assert count_workers() == count - 1

        if os.fork() == 0:  # as a DataLoader's worker, which starts with no threads
            torch.set_num_threads(1)
            k(x)
            before = count_workers()
            k(x.numpy())
            os._exit(not (before == 0 < count_workers()))
        assert os.wait()[1] == 0

        torch.set_num_threads(1)
        pwjit.set_num_threads(3)
        k(x)
        assert count_workers() == 2
        """,
        PWJIT_NUM_THREADS="",
    )


@pytest.mark.parametrize("kibibytes", [32, 48, 64, 80, 96, 128])
def test_a_small_stack(kibibytes):
    """Each call works from 128 KiB on, and works or says why not below that."""
    run(f"""
        small = np.arange(6.0)
        square = np.arange(1 << 20, dtype=np.float64).reshape(1024, 1024)
        tiny = square.reshape(-1, 4, 4)[:, :3, :2]
        shifted = np.arange(100.0)
        names = [f"x{{i}}" for i in range(63)]

        def repeat(k, *inputs):
            return [k(*inputs) for _ in range(20)][-1]

        def refuse_text():
            try:
                pwjit.kernel("a +\\\\\\n nothing(a)")(small)
            except pwjit.Error as error:
                if "nothing" in str(error):
                    return True
                raise

        cases = [
            (lambda: repeat(pwjit.kernel("a + b"), small, 2.0), small + 2),
            (lambda: repeat(pwjit.kernel("a + b"), square, square.T), square + square.T),
            (lambda: pwjit.kernel("a + b")(tiny, tiny[::-1]), tiny + tiny[::-1]),
            (lambda: pwjit.kernel("a * 2")(shifted[1:], out=shifted[:-1]), shifted[1:] * 2),
            (lambda: pwjit.kernel("+".join(names))(*[small] * 63), small * 63),
            (lambda: pwjit.kernel("round(exp(lgamma(a + 1)))")(small), [1, 1, 2, 6, 24, 120]),
            (lambda: pwjit.kernel("-a", backend="interpreter")(small), -small),
            (lambda: pwjit.kernel("(" * 90 + "a" + ")" * 90)(small), small),
            (lambda: "fadd" in pwjit.kernel("a + a").explain(small, format="llvm"), True),
            (refuse_text, True),
        ]
        outcomes = []

        def work():
            for call, expected in cases:
                try:
                    outcomes.append(np.array_equal(call(), expected))
                except pwjit.Error as error:
                    outcomes.append({kibibytes} < 128 and "stack" in str(error))

        threading.stack_size({kibibytes} << 10)
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        assert outcomes == [True] * len(cases), outcomes
    """)


def test_tensors_and_gradients_on_a_small_stack(device):
    run(f"""
        import torch
        x = torch.arange(6.0, device="{device}", requires_grad=True)
        (x * x).sum().backward(torch.ones((), device=x.device))
        gradients = []

        def work():
            y = pwjit.kernel("x * x")(x)
            gradients.extend(torch.autograd.grad(y.sum(), x))

        threading.stack_size(128 << 10)
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        assert torch.equal(gradients[0], 2 * x)
    """)
