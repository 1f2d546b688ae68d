"""`oabench.formulas` and `oabench derive`."""

import doctest
import json
import pickle
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy as sp
import typer
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.mathtext import MathTextParser
from typer.testing import CliRunner

import oabench as oa
import simulated_gpu
from oabench import formulas
from oabench.cli.derive import derive
from oabench.formulas import M2, S, U, X, Y, epsilon, k, s, t, u, x, y
from oabench_derivations import writing
from oabench_derivations.catalogue import ENTRIES, PAPER
from oabench_derivations.proof import refuted
from oabench_derivations.simplest import simplest
from oabench_derivations.special import defined
from strategies import magnitudes

PRINTED_H = "C * S**((k*M2-1)/2-1) * U**((M2-1)/2-1) / (S+U+M1*Delta)**(((k+1)*M2-1)/2-1)"
H, h = formulas.derive("H"), formulas.derive("h")


def run(*arguments):
    app = typer.Typer()
    app.command()(derive)
    return CliRunner().invoke(app, list(arguments), catch_exceptions=False)


@pytest.mark.parametrize("name", [entry.name for entry in PAPER])
def test_a_formula_is_the_papers_but_for_its_misprints(name):
    formula = formulas.derive(name)
    assert not refuted(formula.expression, ENTRIES[name].derive())
    assert bool(formula.correction) == (name in ("L_prior", "f_tilde", "L_0", "l_0"))
    assert formula.check(formula.printed).equal == (not formula.correction)
    assert formula.correction or sp.count_ops(formula.expression) <= sp.count_ops(formula.printed) + 3


def test_every_formula_of_a_kernel_is_written_as_text_that_reads_back_and_as_latex():
    for name in formulas.names()[len(PAPER) :]:
        formula = formulas.derive(name)
        assert not refuted(formula.expression, defined(ENTRIES[name].derive()))
        assert formula.check(writing.text(formula.expression)), name
        MathTextParser("path").parse(f"${writing.latex(formula.expression)}$")


def test_the_simplest_form_keeps_signs():
    for formula in (
        sp.sqrt(x**2 * s),
        sp.sqrt(x * y) * sp.sqrt(x) / sp.sqrt(y),
        (-s) ** 3 * sp.Max(0, -2 * x),
        (x * s) ** sp.Rational(1, 3),
    ):
        assert simplest(formula).subs({x: -2, y: -3, s: 5}).equals(formula.subs({x: -2, y: -3, s: 5}))


@pytest.mark.parametrize(
    ("name", "variant", "words"),
    [
        ("H", PRINTED_H, "It equals"),
        ("H", PRINTED_H.replace("/2", "*0.5").replace("**", "^"), "It equals"),
        ("H", f"{PRINTED_H} * sqrt(M2)", "times sqrt(M2)."),
        ("H", PRINTED_H.replace("U**((M2-1)/2-1)", "U**((M2-1)/2)"), "times U."),
        ("Delta", "(X - (k+1)*Y)**2 / (M*(k+1)*(k+2))", "with k + 1 in place of k."),
        ("Delta", "(Y - k*X)**2 / (M*k*(k+1))", "with X and Y exchanged."),
        ("delta", "(x - k*y)**2 * K / (k*(k+1))", "It equals"),
        ("S_new", "S + M1*Delta", "plus -U."),
        ("log_tilt", "alpha*x/beta - alpha**2*t/beta", "At alpha = "),
        (
            "G1",
            "Abs(m) * S**((k*M2-3)/2) * exp(-(S + (X-k*M*m)**2/n) / (2*D_prime)) / D_prime**(n/2)",
            "m = -",
        ),
    ],
)
def test_a_variant_is_told_how_it_differs(name, variant, words):
    found = formulas.derive(name).check(variant)
    assert words in str(found)
    assert bool(found) == (words == "It equals")


def test_a_variant_may_have_symbols_of_its_own_with_the_same_names():
    own = sp.sympify("(epsilon*x - t*y)**2 / (epsilon*t*(t + epsilon))")
    assert formulas.derive(25).check(own)
    wrong = formulas.derive("(25)").check(own * (1 + 1e-12))
    assert (wrong.equal, wrong.ratio) == (False, 1 + sp.Rational(1, 10**12))


@pytest.mark.parametrize(
    ("variant", "words"),
    [
        ("2 S", "cannot be read"),
        ("", "cannot be read"),
        ("S.real", "cannot be read"),
        ("sqrt()", "cannot be read"),
        ("Z + 1", "Unknown symbol 'Z'"),
        ("Gamma(k)", "Unknown function 'Gamma'"),
        ("1/(k - k)", "not finite"),
        ("9**9**9", "exponent"),
        ("k+" * 1000 + "k", "characters"),
        ([1], "sympy expression"),
    ],
)
def test_a_variant_that_cannot_be_read_is_refused(variant, words):
    with pytest.raises(oa.InputError, match=words):
        H.check(variant)


@pytest.mark.parametrize(
    ("name", "words"), [("DELTA", "Did you mean"), (11, "Choose from: 1, 2, 5"), (None, "lists")]
)
def test_an_unknown_name_is_refused(name, words):
    with pytest.raises(oa.InputError, match=words):
        formulas.derive(name)


def test_a_formula_pickles():
    assert pickle.loads(pickle.dumps(H)) == H


@pytest.mark.parametrize("backend", ["numpy", "numba", "simulated", "mpmath"])
def test_the_kernels_have_the_values_of_their_formulas(backend):
    backend = simulated_gpu.backend() if backend == "simulated" else backend

    @given(
        st.floats(-9, 9),
        magnitudes(1e-3, 1e3),
        st.integers(1, 40),
        st.floats(-3, 3),
        magnitudes(1e-3, 30),
        st.integers(2, 9),
    )
    def agree(total, spread, batches, income, added, packets):
        usual = {X: total, S: spread, k: batches, Y: income, U: added, M2: packets}
        found = formulas.H(total, spread, batches, income, added, M2=packets, backend=backend)
        assert float(found) == pytest.approx(float(H.expression.evalf(20, subs=usual)), rel=1e-11, abs=1e-300)
        state = {x: total, s: spread, t: batches / 50, y: income, u: added}
        known = h.expression.evalf(20, subs=state | {k: batches, M2: packets, epsilon: sp.Rational(1, 50)})
        found = formulas.h(*state.values(), K=50, M2=packets, backend=backend)
        assert float(found) == pytest.approx(float(known), rel=1e-11, abs=1e-300)

    agree()


def test_the_kernels_broadcast_and_are_constant_before_the_first_batch():
    found = formulas.H(0, [[0], [2]], [[0], [1]], [1, 2, 3], 4, M2=5)
    assert found.shape == (2, 3)
    assert found[0] == pytest.approx(float(formulas.derive("C").expression.subs(M2, 5)), rel=1e-14)
    assert found[1, 2] == formulas.H(0, 2, 1, 3, 4, M2=5)


def test_the_kernel_takes_long_numbers_exactly():
    context = mpmath.MPContext()
    context.dps = 60
    found = formulas.H(context.pi, Fraction(1, 3), 10**6, 0.1, 2, M2=5, digits=40)
    state = {X: sp.pi, S: sp.Rational(1, 3), k: 10**6, Y: sp.Rational(1, 10), U: 2, M2: 5}
    assert abs(found / context.mpf(H.expression.evalf(60, subs=state)) - 1) < 1e-40


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: formulas.H(0, 1, 1.5, 0, 1, M2=5), "k must be a whole number"),
        (lambda: formulas.h(0, 1, 0.3, 0, 1, K=4, M2=5), "multiple of 1/K"),
        (lambda: formulas.H(0, -1, 1, 0, 1, M2=5), "above 0"),
        (lambda: formulas.H(0, 1, 1, np.nan, 1, M2=5), "Y must be finite"),
        (lambda: formulas.H(0, 1, 1, 0, 1, M2=1), "M2"),
        (lambda: formulas.H(0, 1, 1, 0, 1, M2=5, backend="numpy", digits=20), "mpmath"),
    ],
)
def test_a_bad_state_is_refused(call, words):
    with pytest.raises(oa.InputError, match=words):
        call()


def test_the_packages_own_example():
    found = doctest.testmod(formulas)
    assert found.attempted
    assert not found.failed


def test_the_command_lists_shows_and_checks():
    assert [line.split()[0] for line in run().output.splitlines()[1:]] == formulas.names()
    assert run("17").output == f"{H}\n\n{formulas.derive('C')}\n"
    assert all(line[:2] in ("% ", "\\[") for line in run("H", "--latex").output.splitlines())
    assert "misprint: m, not m′" in run("9").output
    assert run("H", "--check", PRINTED_H).exit_code == 0
    wrong = run("H", "--check", f"2*{PRINTED_H}", "--json")
    report = json.loads(wrong.output)
    assert (wrong.exit_code, report["equal"]) == (3, False)
    assert H.check(report["formulas"][0]["derived"])
