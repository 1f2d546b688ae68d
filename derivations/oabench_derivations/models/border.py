"""The chance that a batch ends below a border x = b(r), where r = √q, as integrals along that border.

In standard units the batch brings z ~ N(drift, 1) and v ~ χ(m − 1).
"""

from sympy import Expr, Function, Matrix, cos, diff, sin, solve, sqrt, symbols

from oabench_derivations.check import Check
from oabench_derivations.densities import sum_of_squares
from oabench_derivations.kernel import Kernel
from oabench_derivations.symbols import beta, packets, q, x

r, rho, v, sd, beyond, normal, chi = symbols("r rho v sd beyond normal chi", positive=True)
z, slope, angle = symbols("z slope angle", real=True)

root_after = Kernel(
    "root_after",
    "√q after a batch with z² + v² = ρ², at the standard deviation sd = √β.",
    (q, rho, sd),
    sqrt(q + sd**2 * rho**2),
)
deviations_to = Kernel(
    "deviations_to",
    "The v² with which a batch of this z takes √q to r.",
    (r, q, z, beta),
    (r**2 - q) / beta - z**2,
)
polar_density = Kernel(
    "polar_density",
    "The density of a batch in ρ and the angle of (v, z), from those of z and v.",
    (rho, normal, chi),
    rho * normal * chi,
)
border_element = Kernel(
    "border_element",
    "What a unit of r along a border adds to the chance below it, from P(V > v), z's density and b′(r).",
    (beyond, normal, slope, sd),
    beyond * normal * slope / sd,
)

KERNELS = (root_after, deviations_to, polar_density, border_element)


def squares_after() -> Expr:
    """In units of one packet, the batch's income is z·√(mβ)."""
    return q + sum_of_squares(z * sqrt(packets * beta), beta * v**2, packets)


def polar_jacobian() -> Expr:
    return Matrix([rho * cos(angle), rho * sin(angle)]).jacobian([rho, angle]).det().simplify()


tail, density, border = map(Function, ("tail", "density", "border"))  # P(V > v), that of z, and b


def by_green() -> Expr:
    """The form A dz whose curl is the joint density, along the border. It is 0 where v is infinite.

    The integral of the joint density over a region is then that of the form around it.
    """
    joint = -diff(tail(v), v) * density(z)
    form = -joint.integrate(v)
    return form * diff((border(r) - x) / sd, r)


CHECKS = (
    Check(
        "root_after",
        "the growth of q, in standard units",
        squares_after,
        root_after(q, sqrt(z**2 + v**2), sqrt(beta)) ** 2,
    ),
    Check(
        "deviations_to",
        "the same, solved for v²",
        lambda: solve(squares_after() - r**2, v**2)[0],
        deviations_to(r, q, z, beta),
    ),
    Check(
        "polar_density",
        "the first batch in polar coordinates",
        lambda: normal * chi * polar_jacobian(),
        polar_density(rho, normal, chi),
    ),
    Check(
        "border_element",
        "the integrand from Green's theorem",
        by_green,
        border_element(tail(v), density(z), diff(border(r), r), sd),
    ),
)
