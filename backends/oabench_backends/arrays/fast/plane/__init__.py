"""Several variances, or a rule that uses s: the state is the mean x/t and s.

Values are relative to the density of the state under a flat prior on α and a mixture of variances. Under
that reference, a batch of share ε and m packets moves the state by

    mean′ = mean + Δ,    s′ = s + c·Δ² + u,    Δ ~ N(0, β/c),    u ~ β·χ²(m − 1),    c = t·(t + ε)/ε,

with β drawn from its posterior given s. So a batch is a convolution in the mean, whose taps are matrices
along s. In these coordinates every likelihood is a bounded bump, however large its effect, and the edge
s = 0, where densities are rough, is an edge of the mesh.

| module | holds |
|---|---|
| `reference` | the mixture of variances |
| `rows`, `lattice` | the nodes in s and in the mean |
| `survey`, `mesh`, `bands` | where they go, for a prior |
| `outline`, `rule_mesh`, `halving` | and for a rule |
| `transitions`, `convolution`, `step` | one batch |
| `crossings`, `jumps`, `weights` | where the actions change, and the weights that integrate up to there |
| `backward`, `forward` | the passes |
| `moments` | what refinements compare |
| `odds` | the Bayes rule, from the crossings |

Arrays have a row for each s and a column for each mean.
"""
