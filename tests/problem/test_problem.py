"""Problems from files and from Python, and what is refused."""

import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import oabench as oa
from reference import PRIORS

FILE = """\
batches = 12
packets = 5

[prior]
atoms = [
  { alpha = 3.5, beta = 1.0, weight = 0.16 },
  { alpha = -5.0, beta = 1.0, weight = 0.84 },
]

[parameters]
alpha = [-5.0, 5.0]
beta = [0.7, 1.0]
"""
ATOMS = FILE[FILE.index("atoms") : FILE.index("\n[parameters]")]
PAPER = oa.Problem(
    batches=12, packets=5, prior=PRIORS["paper"], parameters=oa.Parameters(alpha=(-5, 5), beta=(0.7, 1))
)


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "problem.toml").write_bytes(text.encode(encoding))
        return oa.read_problem(tmp_path / "problem.toml")

    return read


@pytest.mark.parametrize(
    "text",
    [
        FILE,
        "\ufeff" + FILE.replace("\n", "\r\n"),
        FILE.replace("= 12", "= 1.2e1").replace(".0", ""),
        FILE.replace(ATOMS, "atoms = [[3.5, 1, 0.16], [-5, 1, 0.84]]\n"),
    ],
    ids=["plain", "from Windows", "other spellings", "atoms as lists"],
)
def test_a_file_gives_the_same_problem_as_python(read, text):
    assert read(text) == PAPER


def test_decimals_are_read_exactly(read):
    long = "3.5000000000000000000000001"
    assert read(FILE.replace("3.5", long)).prior.atoms[0].alpha == Fraction(long)


def test_the_other_keys(read):
    stated = read(
        'packets = [4, 6, 10]\ncriterion = "avoidable"\ntolerance = 1e-4\nreduce = false\n'
        "[prior]\nnormal_inverse_gamma = { mean = 0, kappa = 0.25, shape = 3, scale = 2 }"
    )
    assert (stated.batches, stated.first_batch, stated.tolerance, stated.reduce) == (3, "forced", 1e-4, False)
    assert stated.prior == PRIORS["NIG1"]


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("0.84", "0.8", "weight.*sum to 0.96"),
        ("0.16", "-0.16", "weight of atom 1"),
        ("beta = 1.0", "beta = 0", "beta of atom 1 must be above 0"),
        ("beta = 1.0", "beta = 1e-300", "beta of atom 1.*units"),
        ("3.5", "1e200", "alpha of atom 1.*units"),
        ("3.5", "nan", "alpha of atom 1 must be a finite"),
        ("3.5", "1e999999", "alpha of atom 1 must be a finite"),
        ("3.5", "9" * 400, "alpha of atom 1 must be a finite"),
        ("3.5", "true", "alpha of atom 1 must be a number"),
        ("alpha = 3.5, ", "", "atom 1 has beta, weight"),
        ("alpha = 3.5, beta", "mean = 3.5, variance", "mixes units"),
        ("weight", "wieght", "Did you mean 'weight'"),
        (ATOMS, "atoms = []\n", "atoms must be a list"),
        (ATOMS, "", "one of atoms, normal, normal_inverse_gamma, beta"),
        (ATOMS, "normal_inverse_gamma = { mean = 0, kappa = 1 }\n", "lacks shape, scale"),
        (ATOMS, "normal_inverse_gamma = { mean = 0, kappa = 1, shape = 0.5, scale = 1 }\n", "infinite"),
        (ATOMS, "normal_inverse_gamma = { mean = 0, kappa = 0, shape = 2, scale = 1 }\n", "kappa"),
        ("packets = 5", "packets = 0", "packets must be from 1"),
        ("packets = 5", "packets = 2.5", "packets must be a whole number"),
        ("packets = 5", "packets = 1e10", "total of packets"),
        ("packets = 5", "packets = [2, 3]", "batches is 12, but packets lists 2"),
        ("packets = 5", "", "Give batches and packets"),
        ("packets = 5", "packets = 5\npacket_size = 0", "packet_size"),
        ("= 12", "= 0", "batches must be from 1"),
        ("= 12", "= 1e9", "batches must be from 1"),
        ("= 12", '= "12"', "batches must be a number"),
        ("= 12", "= ", r"not valid TOML.*line 1"),
        ("batches", "batchs", "Did you mean 'batches'"),
        ("= 12", '= 12\nfirst_batch = "Forced"', "Did you mean 'forced'"),
        ("= 12", '= 12\ncriterion = "avoidable"\nfirst_batch = "optional"', "forces the first batch"),
        ("= 12", "= 12\ntolerance = 0", "tolerance must be above 0"),
        ("= 12", '= 12\nreduce = "no"', "true or false"),
        ("= 12", "= 12\nbackend = 3", "must be names"),
        ("= 12", "= 12\ngrid = { x_max = 3 }", "grid needs all"),
        ("[parameters]", "[parameters]\ntolerance = 1e-3", "Move it to the top"),
        ("[-5.0, 5.0]", "[5.0, -5.0]", "lower end first"),
        ("[-5.0, 5.0]", "[-5.0, 0, 5.0]", "two numbers"),
        ("[0.7, 1.0]", "[0, 1.0]", "beta must be above 0"),
        ("beta = [0.7, 1.0]", "", "alpha needs a range for beta"),
        ("beta = [0.7, 1.0]", "beta = 1\neffect = [-1, 1]", "alpha and effect"),
        ("alpha = [-5.0, 5.0]\nbeta", "mean = [-5.0, 5.0]\nvariance", "mix units"),
    ],
    ids=lambda text: text[:24],
)
def test_a_mistake_is_named_with_its_file(read, right, wrong, message):
    with pytest.raises(oa.InputError, match=rf"problem\.toml.*{message}"):
        read(FILE.replace(right, wrong, 1))


def test_files_that_cannot_be_read(read, tmp_path):
    with pytest.raises(oa.InputError, match="Save it as UTF-8"):
        read(FILE, "utf-16")
    for path in (tmp_path, tmp_path / "absent.toml"):
        with pytest.raises(oa.InputError, match="Cannot read"):
            oa.read_problem(path)


def test_numbers_of_any_type():
    atoms = oa.Atoms(np.array([(1, 1, 0.5), (-1, 2, 0.5)], dtype=np.float32))
    assert atoms == oa.Atoms([(Decimal(1), 1, Fraction(1, 2)), (-1, 2.0, 0.5)])
    assert oa.Problem(packets=np.array([2, 3])) == oa.Problem(batches=np.int64(2), packets=range(2, 4))


@pytest.mark.parametrize(
    "keys",
    [
        {"packets": {2, 3}},
        {"packets": np.ones((2, 2))},
        {"packets": []},
        {"batches": 2, "packets": np.array(3)},
        {"batches": math.inf, "packets": 3},
        {"batches": 2, "packets": 3, "prior": [(1, 1, 1)]},
        {"batches": 2, "packets": 3, "parameters": {"beta": 1}},
    ],
    ids=str,
)
def test_bad_arguments_are_value_errors(keys):
    with pytest.raises(ValueError, match=list(keys)[0 if keys.get("batches") == math.inf else -1]):
        oa.Problem(**keys)
