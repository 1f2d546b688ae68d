"""`oabench verify`: the checks, the misprints and the emitted files."""

import json
import re
import subprocess
import sys
from importlib.resources import files

import pytest
import sympy as sp
import typer
from attrs import evolve

from oabench.cli.verify import verify
from oabench_derivations import proof, registry
from oabench_derivations.check import Misprint
from oabench_derivations.emit.cuda import Cuda
from oabench_derivations.emit.printer import NOTICE
from oabench_derivations.emit.python import Mpmath, NumPy
from oabench_derivations.kernel import Kernel
from oabench_derivations.symbols import M1, M2, S, epsilon, k, s, x

PAPER = [f"({number})" for number in (1, 2, 5, 6, 7, 8, 9, 10, 17, 19, 20, 23, 24, 25, 26, 29, 32)]


def check_of(equation):
    return next(check for check in registry.CHECKS if check.equation == equation)


def test_verify_confirms_the_equations_and_finds_the_misprints(oabench):
    run = oabench("verify", "--json")
    report = json.loads(run.stdout)
    assert (run.returncode, report["passed"]) == (0, True)
    assert {*PAPER, "(15), (16)", *(file.path for file in registry.FILES)} <= {
        row["equation"] for row in report["checks"]
    }
    misprints = {
        row["equation"] for row in report["checks"] if row["verdict"] != "holds" and row["correction"]
    }
    assert misprints == {"(2)", "after (5)", "(9)", "before (25)", "(29)", "(32)", "section 2"}


def test_verify_prints_a_line_per_equation_and_exits_3_on_a_failure(monkeypatch, capsys):
    checks = [check_of("(5)"), check_of("(9)"), evolve(check_of("(26)"), stated=1)]
    monkeypatch.setattr(registry, "CHECKS", checks)
    monkeypatch.setattr(registry, "FILES", ())
    with pytest.raises(typer.Exit) as stop:
        verify()
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[:2] for line in lines] == [["(5)", "holds"], ["(9)", "misprint"], ["(26)", "fails"]]
    assert "m, not m′" in lines[1]
    assert stop.value.exit_code == 3


@pytest.mark.slow
@pytest.mark.parametrize("equation", dict.fromkeys(check.equation for check in registry.CHECKS))
def test_a_check_has_its_verdict(equation):
    """What `oabench verify` shows at once, one equation at a time, for the mutation run."""
    for check in registry.CHECKS:
        if check.equation == equation:
            assert check.verdict() == ("misprint" if check.misprint else "holds")


@pytest.mark.parametrize("check", registry.CHECKS, ids=lambda check: check.equation)
def test_a_formula_that_is_off_by_a_billionth_fails(check):
    derived, stated = check.derive(), sp.flatten([check.stated])
    tiny = sp.Rational(1, 10**9)
    for place, formula in enumerate(stated):
        off = formula * (1 + tiny) if formula != 0 else tiny
        alone = evolve(check, derive=lambda place=place: sp.flatten([derived])[place], stated=off)
        assert alone.verdict() == "fails"


@pytest.mark.parametrize(
    ("equation", "change"),
    [("(6)", {k: k + 1}), ("(8)", {M1: 1}), ("(7)", {sp.gamma((M2 - 1) / 2): sp.gamma(M2 / 2)})],
)
def test_algebra_alone_confirms_no_wrong_formula(monkeypatch, equation, change):
    monkeypatch.setattr(proof, "counterexample", lambda gap: None)
    check = check_of(equation)
    wrong = tuple(formula.xreplace(change) for formula in sp.flatten([check.stated]))
    assert evolve(check, stated=wrong).verdict() == "fails"


def test_a_formula_that_holds_for_one_sign_only_is_not_confirmed():
    assert proof.same(sp.sqrt(s**2), s)
    assert not proof.same(sp.sqrt(x**2), x)
    assert not proof.same(sp.Max(x, 0) * S, x * S)


def test_a_misprint_that_is_none_fails():
    check = check_of("(26)")
    assert evolve(check, misprint=Misprint(check.stated, lambda right: right, "nothing")).verdict() == "fails"


@pytest.mark.parametrize(
    "check", [check for check in registry.CHECKS if check.misprint], ids=lambda check: check.equation
)
def test_a_misprint_is_confirmed_only_as_it_is_stated(check):
    misprint, right = check.misprint, sp.sympify(check.stated)
    assert misprint.explains(right)
    for other in (2 * misprint.printed + 1, right):
        assert not evolve(misprint, printed=other).explains(right)
    assert not evolve(misprint, slip=lambda right: 2 * right + 2).explains(right)


def test_verify_names_an_installed_kernel_that_is_not_the_emitted_one(monkeypatch, capsys):
    file = registry.FILES[0]
    first, *rest = file.kernels
    altered = evolve(file, kernels=[evolve(first, result=2 * first.result), *rest])
    monkeypatch.setattr(registry, "CHECKS", ())
    monkeypatch.setattr(registry, "FILES", [file, altered, evolve(file, path="host/missing.py")])
    with pytest.raises(typer.Exit):
        verify()
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[1] for line in lines] == ["holds", "fails", "fails"]
    assert f"differs in {first.name}." in lines[1]


@pytest.mark.parametrize("file", registry.FILES, ids=lambda file: file.path)
def test_the_emitted_kernels_are_fresh(file):
    committed = files("oabench_backends").joinpath(file.path).read_text(encoding="utf-8")
    assert committed == file.source(), "run: python -m oabench_derivations"


def test_no_emitted_file_is_left_over():
    package = files("oabench_backends")
    sources = [path for pattern in ("*.py", "*.cu") for path in package.rglob(pattern)]
    emitted = {path for path in sources if NOTICE in path.read_text(encoding="utf-8")}
    assert emitted == {package / file.path for file in registry.FILES}


def test_every_kernel_has_a_check_and_a_user():
    sources = [path for name in ("oabench", "oabench_backends") for path in files(name).rglob("*.py")]
    code = " ".join(path.read_text(encoding="utf-8") for path in sources if "kernels" not in path.name)
    emitted = {kernel.name for file in registry.FILES for kernel in file.kernels}
    assert emitted <= {check.equation for check in registry.CHECKS}
    assert emitted <= set(re.findall(r"\w+", code))


@pytest.mark.parametrize(
    ("language", "formula", "text"),
    [
        (NumPy, sp.loggamma(s), "special.gammaln(s)"),
        (NumPy, -(x**2) / (s * epsilon), "-(x**2) / (epsilon * s)"),
        (Mpmath, s ** sp.Rational(1, 3), "s ** (mp.mpf(1) / 3)"),
        (Cuda, 2**70 * s + sp.Rational(1, 3), "1.1805916207174113e+21 * s + 1.0 / 3.0"),
        (Cuda, 1 / (x - s) ** 2, "1.0 / ((x - s) * (x - s))"),
    ],
)
def test_the_printers_avoid_the_stock_ones_traps(language, formula, text):
    assert language().formula(formula) == text


@pytest.mark.parametrize("formula", [sp.gamma(s), 0.1 * s, sp.zeta(s)])
def test_the_printers_refuse_what_they_cannot_spell(formula):
    with pytest.raises(NotImplementedError):
        NumPy().function(Kernel("kernel", "", (s,), formula))


def test_solving_never_imports_sympy():
    script = """
import sys
import oabench as oa
import oabench.cli
atoms = oa.Problem(batches=2, packets=5, prior=oa.Atoms([(2, 1, 0.5), (-2, 0.5, 0.5)]))
oa.regret(oa.solve(atoms).rule, 1, 1)
oa.solve(atoms, backend="mpmath", digits=3)
oa.solve(atoms, quadrature="paper", grid={"x_max": 4, "x_step": 0.2, "s_max": 30, "s_step": 1})
oa.solve(oa.Problem(batches=3, packets=5, prior=oa.NormalInverseGamma(mean=0, kappa=1, shape=3, scale=2)))
assert not {"sympy", "oabench_derivations"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
