"""A hint for an unknown name never leads to another function's values."""

import builtins
import cmath
import math
import re

import numpy as np
import pytest
import torch

import pwjit

SCIPY_AND_C = """airy beta betaln chdtr cosm1 cotdg erfcinv erfi exp1 exp10 expi expn exprel gamma
    gammaincinv gammainccinv gammasgn iv ive j0 j1 jv k0 k0e k1 k1e kv log_expit log_softmax
    loggamma logsumexp ndtri_exp powm1 psi radian rgamma sindg softmax y0 y1 zetac
    cospi exp2f fdim ilogb llrint logb lround rcbrt rhypot sincos sinpi tgamma"""
MODULES = (np, np.random, torch, torch.special, torch.nn.functional, math, cmath, builtins)


def message_for(name):
    try:
        pwjit.kernel(f"{name}(operand)", backend="interpreter")(np.ones(1))
    except pwjit.Error as error:
        return str(error).splitlines()[0]
    return ""


def test_no_name_of_another_library_is_taken_for_a_misspelling():
    names = {name for module in MODULES for name in dir(module) if name[0].islower()}
    hints = {}
    for name in sorted(names.union(SCIPY_AND_C.split())):
        hint = re.search(r"unknown name .* did you mean '(\w+)'", message_for(name))
        if hint and hint[1].replace("_", "") != name.replace("_", ""):
            hints[name] = hint[1]
    assert hints == {}


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("sigmiod", "sigmoid"),
        ("sigmod", "sigmoid"),
        ("tnah", "tanh"),
        ("sqrtt", "sqrt"),
        ("Exp", "exp"),
        ("logsigmoid", "log_sigmoid"),
        ("flaot32", "float32"),
    ],
)
def test_a_slip_is_corrected(name, meant):
    assert f"did you mean '{meant}'" in message_for(name)


ADVISED = {
    "cot": lambda x: x.cos() / x.sin(),
    "exp10": lambda x: 10**x,
    "swish": torch.nn.functional.silu,
    "tanhshrink": torch.nn.functional.tanhshrink,
    "trigamma": lambda x: torch.polygamma(1, x),
}


@pytest.mark.parametrize("name", ADVISED)
def test_advice_gives_the_same_function(name):
    x = torch.tensor([0.3, 0.9, 1.7], dtype=torch.float64)
    text = message_for(name).split("write ")[1]
    torch.testing.assert_close(pwjit.kernel(text, backend="interpreter")(x), ADVISED[name](x))
