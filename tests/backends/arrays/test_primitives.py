"""Each primitive's loop against its array form, on the very arguments that whole jobs give it."""

import importlib
import pkgutil
from itertools import count

import numpy as np
import pytest
from attrs import evolve

import oabench as oa
import oabench_backends.arrays
from oabench_backends import numpy
from oabench_backends.arrays.arithmetic import Loops
from oabench_backends.arrays.backend import array_backend
from oabench_backends.arrays.fast.ratio.step import push_masses
from oabench_backends.arrays.primitives import Primitive

ONE = oa.Atoms([(3.5, 1, 0.1), (0.5, 1, 0.2), (-5, 1, 0.7)])
EFFECTS = oa.Atoms([{"effect": 2, "weight": 0.9}, {"effect": -1, "weight": 0.1}])
REVEALING = oa.Atoms([(1.5, 1, 0.5), (-1.5, 0.25, 0.5)])
GRID = {"x_max": 4, "x_step": 0.2, "s_max": 40, "s_step": 1}
COMPARED_CALLS = {1, 2, 3, 5, 8}  # of each primitive, in each job
JOBS = {
    "fast.line": [([3, 3, 3, 900, 2, 2], ONE, {})],
    "fast.ratio": [([2, 2, 2, 9], EFFECTS, {}), ([2, 5, 3], oa.NormalInverseGamma(0.3, 0.5, 2, 1), {})],
    "fast.plane": [
        ([2, 3, 12, 3], oa.Atoms([(2, 1, 0.3), (-3, 0.5, 0.4), (1, 0.05, 0.3)]), {}),
        ([2] * 5, REVEALING, {}),
    ],
    "paper": [([3, 4, 3], ONE, {"quadrature": "paper", "grid": GRID})],
}


def primitives_of(folder):
    package = importlib.import_module(f"{oabench_backends.arrays.__name__}.{folder}")
    modules = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    values = (value for module in modules for value in vars(importlib.import_module(module.name)).values())
    return {value for value in values if isinstance(value, Primitive)}


def comparing(compiled, compared):
    """NumPy's arithmetic, which also runs each loop on copies. What a loop leaves unset is not compared."""

    def both(primitive):
        calls = count(1)

        def run(first, end, *arguments):
            if next(calls) not in COMPARED_CALLS:
                primitive.arrays(numpy.ARITHMETIC, *arguments)
                return
            copies = [compiled.to_device(a.copy()) if isinstance(a, np.ndarray) else a for a in arguments]
            primitive.arrays(numpy.ARITHMETIC, *arguments)
            compiled.loops[primitive](first, end, *copies)
            for known, copy in zip(arguments, copies, strict=True):
                if isinstance(known, np.ndarray) and known.dtype == float:
                    found = compiled.to_host(copy)
                    if primitive is push_masses and known.ndim == 3:
                        known, found = known.sum(axis=0), found.sum(axis=0)
                    given = ~np.isnan(found)
                    scale = min(np.abs(found[given]).max(initial=0), 1)
                    message = primitive.loop.__name__
                    np.testing.assert_allclose(
                        found[given], known[given], 1e-9, 1e-11 * scale, err_msg=message
                    )
                    known[~given] = np.nan  # so that nothing later can rely on it
            compared.add(primitive)

        return run

    def unset(shape):
        return np.full(shape, np.nan)

    return array_backend("comparing", evolve(numpy.ARITHMETIC, allocate=unset, loops=Loops(both)))


@pytest.mark.parametrize("folder", JOBS)
def test_every_loop_agrees_with_its_array_form(compiled, folder):
    compared = set()
    for packets, prior, options in JOBS[folder]:
        options = {"backend": comparing(compiled, compared), "tolerance": 1e-4, **options}
        rule = oa.solve(oa.Problem(packets=packets, prior=prior), **options).rule
        if isinstance(prior, oa.Atoms):
            oa.regret(rule, [-2, -1, 1.5], [1, 1, 0.8], **options)
    if folder == "fast.line":
        oa.index(observed=2, horizon=6, backend=comparing(compiled, compared))
    assert compared == primitives_of(folder)
