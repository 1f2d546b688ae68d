// Emitted by `python -m oabench_derivations`. Edit the derivations, never this file.

// δ in (25): what a batch adds to s, besides u.
__device__ double deviation_step(double x, double t, double y, double epsilon) {
    return ((epsilon * x - t * y) * (epsilon * x - t * y)) / (epsilon * t * (epsilon + t));
}

// log(h/c) in (24), for a batch of `packets` packets after n of them.
__device__ double log_kernel(double s, double u, double delta, double n, double packets) {
    const double over_s = log1p((delta + u) / s);
    const double over_u = log1p((delta + s) / u);
    return over_s * (3.0 - n) / 2.0 + over_u * (3.0 - packets) / 2.0 - 3.0 * log(delta + s + u) / 2.0;
}

// The log of the factor of f̃ in (23) that depends on x.
__device__ double log_income_likelihood(double x, double t, double alpha, double beta) {
    return -((x - alpha * t) * (x - alpha * t)) / (2.0 * beta * t);
}

// The log of the rest of f̃ in (23).
__device__ double log_deviations_likelihood(double s, double n, double beta) {
    return (n - 3.0) * log(s / beta) / 2.0 - 3.0 * log(beta) / 2.0 - s / (2.0 * beta);
}

// One more term of the sum over y in (22), where s + δ falls between two nodes.
__device__ double add_cell(double total, double low_weight, double low, double high_weight, double high) {
    return high * high_weight + low * low_weight + total;
}

// q, from the squared deviations s.
__device__ double sum_of_squares(double x, double s, double t) {
    return s + (x * x) / t;
}

// s, from the sum of squares q.
__device__ double deviations(double x, double q, double t) {
    return q - (x * x) / t;
}

// What a batch adds to q, besides u: (25) in terms of q.
__device__ double square_step(double y, double epsilon) {
    return (y * y) / epsilon;
}

// The log likelihood ratio of α against 0.
__device__ double log_tilt(double x, double t, double alpha, double beta) {
    const double slope = alpha / beta;
    return slope * (x - alpha * t / 2.0);
}

// The log likelihood ratio of β against `reference`, at α = 0.
__device__ double log_scale_ratio(double q, double n, double beta, double reference) {
    const double change = beta - reference;
    const double product = beta * reference;
    const double rate = change / (2.0 * product);
    return q * rate - n * asinh(change / (2.0 * sqrt(product)));
}

// The log density of a batch's income y, at α = 0.
__device__ double log_normal_step(double y, double epsilon, double beta) {
    const double variance = beta * epsilon;
    const double rate = -1.0 / (2.0 * variance);
    return rate * (y * y) - log(2.0 * 3.141592653589793 * variance) / 2.0;
}

// The log density of v = √u > 0, where u ~ β·χ²(dof), up to a constant that depends on dof alone.
__device__ double log_root_density(double v, double dof, double beta) {
    const double w = v / sqrt(beta * dof);
    return (dof - 1.0) * log(w) - dof * (w + 1.0) * (w - 1.0) / 2.0 - log(beta) / 2.0;
}

// The step of location/√(sum of squares), when the sum of squares grows by the factor cosh²η.
__device__ double ratio_step(double w, double sd, double eta) {
    return (sd * sinh(eta) + w) / cosh(eta);
}

// The log density of η > 0, where sinh²η = χ²(extra)/χ²(dof), up to a constant.
__device__ double log_angle_density(double eta, double dof, double extra) {
    const double rise = (sinh(eta) * sinh(eta));
    return (1.0 - extra) * log1p(1.0 / rise) / 2.0 - dof * log1p(rise) / 2.0;
}

// log E exp(2z√n·χₙ) by Laplace's method in log χₙ, less its value at z = 0.
__device__ double log_laplace_tilt(double z, double n) {
    const double angle = asinh(z);
    return n * (angle + z * exp(angle)) - angle / 2.0 - log1p((z * z)) / 4.0;
}

// The z for which an effect's likelihood ratio at w = x/√q is E exp(2z√n·χₙ) times its tilt at 0.
__device__ double laplace_argument(double w, double n, double effect) {
    return effect * w / (2.0 * sqrt(n));
}

// Laplace's method leaves the factor ∫ exp(this) over d > −1, up to a constant; place = z/√(1 + z²).
__device__ double log_laplace_remainder(double d, double n, double place) {
    return log1p(d) * (n - 1.0) - n * (d * d) * (place + 1.0) / (2.0 - 2.0 * place) - d * n - log1p(-place) / 2.0;
}

// The standard deviation, per √β, of the posterior mean's move in one batch.
__device__ double mean_step_sd(double kappa, double epsilon) {
    return sqrt(epsilon / (kappa * (epsilon + kappa)));
}

// The regret of giving this share of the items to the incumbent: r₁ in (22), at one point.
__device__ double stop_loss(double alpha, double share) {
    return share * fmax(0.0, alpha);
}

// The regret of giving this share of the items to the challenger: ε·g₂ in (22), at one point.
__device__ double batch_loss(double alpha, double share) {
    return share * fmax(0.0, -alpha);
}

// What a batch loses with the challenger, less what it loses with the incumbent.
__device__ double relative_loss(double alpha, double share) {
    return -alpha * share;
}

// (1), from the incumbent's mean share of the items given a first batch, less 1 unless α > 0.
__device__ double rule_regret(double alpha, double skip, double misplaced) {
    return alpha * misplaced * (1.0 - skip) + skip * fmax(0.0, alpha);
}

// (20): the square of the unit of x, of the risk and of the regret.
__device__ double income_unit_squared(double variance, double items) {
    return items * variance;
}

// The unit of s.
__device__ double squares_unit(double variance, double packet_size) {
    return packet_size * variance;
}

// The unit of α, from that of x.
__device__ double mean_unit(double income, double items) {
    return income / items;
}

// (5) for the mean of n items, when `packets` more have a mean that is higher by `change`.
__device__ double pooled_mean(double mean, double change, double n, double packets) {
    const double share = packets / (n + packets);
    return change * share + mean;
}

// The posterior's kappa.
__device__ double posterior_kappa(double kappa, double t) {
    return kappa + t;
}

// Twice the posterior's shape.
__device__ double posterior_dof(double shape, double n) {
    return n + 2.0 * shape;
}

// Twice the shape of the posterior, once it is weighted by √β.
__device__ double weighted_dof(double shape, double n) {
    return n + 2.0 * shape - 1.0;
}

// What the prior adds to x.
__device__ double prior_income(double mean, double kappa) {
    return kappa * mean;
}

// What the prior adds to q.
__device__ double prior_squares(double mean, double kappa, double scale) {
    return kappa * (mean * mean) + 2.0 * scale;
}

// The state w of a conjugate prior or posterior.
__device__ double conjugate_ratio(double mean, double scale) {
    return mean / sqrt(2.0 * scale);
}

// The x at which a cone passes q.
__device__ double cone_threshold(double q, double slope, double x_offset, double q_offset) {
    return slope * sqrt(q + q_offset) - x_offset;
}

// The slope of the cone on which a posterior with this kappa has the ratio w.
__device__ double cone_slope(double w, double kappa) {
    return kappa * w / sqrt(kappa * (w * w) + 1.0);
}

// The slope of the cone on which the t statistic has this value.
__device__ double statistic_slope(double statistic, double t, double n) {
    const double dof = n - 1.0;
    return statistic * sqrt(t / (dof + (statistic * statistic)));
}

// The t statistic on a cone without offsets, whose slope is less than √t in size.
__device__ double cone_statistic(double slope, double t, double n) {
    return slope * sqrt((n - 1.0) / (t - (slope * slope)));
}

// √q after a batch with z² + v² = ρ², at the standard deviation sd = √β.
__device__ double root_after(double q, double rho, double sd) {
    return sqrt(q + (rho * rho) * (sd * sd));
}

// The v² with which a batch of this z takes √q to r.
__device__ double deviations_to(double r, double q, double z, double beta) {
    return ((r * r) - q) / beta - (z * z);
}

// The density of a batch in ρ and the angle of (v, z), from those of z and v.
__device__ double polar_density(double rho, double normal, double chi) {
    return chi * normal * rho;
}

// What a unit of r along a border adds to the chance below it, from P(V > v), z's density and b′(r).
__device__ double border_element(double beyond, double normal, double slope, double sd) {
    return beyond * normal * slope / sd;
}

// The information on α from these shares of the items. Times the means' difference, it is the score.
__device__ double pair_information(double own, double other) {
    return other * own / (other + own);
}

// What one more batch on the arm with the share `own` adds to that, with the same level as before.
__device__ double information_gain(double own, double other, double epsilon) {
    return epsilon * (other * other) / ((other + own) * (epsilon + other + own));
}

// The regret of a batch whose part `split` goes to the challenger. `gain` is α⁺, and `harm` α⁻.
__device__ double split_loss(double epsilon, double split, double gain, double harm) {
    return epsilon * (gain * (1.0 - split) + harm * split);
}

// The posterior mean of α under a normal prior, given the score x and the information t.
__device__ double normal_mean(double x, double t, double mean, double sd) {
    return (mean + x * (sd * sd)) / (t * (sd * sd) + 1.0);
}

// Its posterior standard deviation.
__device__ double normal_sd(double t, double sd) {
    return sd / sqrt(t * (sd * sd) + 1.0);
}

// The log likelihood ratio of that prior against α = 0.
__device__ double log_normal_tilt(double x, double t, double mean, double sd) {
    const double growth = t * (sd * sd);
    return (mean * (2.0 * x - mean * t) + (sd * sd) * (x * x)) / (2.0 * growth + 2.0) - log1p(growth) / 2.0;
}

// The posterior mean of a rate under Beta(a, b): the chance that the next play succeeds.
__device__ double rate_mean(double successes, double plays, double a, double b) {
    return (a + successes) / (a + b + plays);
}

// The mean of a value that is `won` with this chance, and otherwise `lost`.
__device__ double play_mean(double chance, double won, double lost) {
    return chance * (won - lost) + lost;
}

// `chance` times an arm's lead in mean after a success, from `gap`. step = 1/(a + b + plays + 1).
__device__ double lead_on_success(double chance, double gap, double step) {
    return chance * (gap + step * (1.0 - chance));
}

// The log likelihood ratio of `rate` against `baseline`.
__device__ double log_rate_ratio(double successes, double failures, double rate, double baseline) {
    const double change = rate - baseline;
    const double by_success = 2.0 * asinh(change / (2.0 * sqrt(baseline * rate)));
    const double by_failure = 2.0 * asinh(change / (2.0 * sqrt((1.0 - baseline) * (1.0 - rate))));
    return by_success * successes - by_failure * failures;
}

// The successes' part of a binomial's log likelihood ratio of their own share against the true rate.
__device__ double deviance(double successes, double expected) {
    const double change = successes - expected;
    return successes * log1p(change / expected) - change;
}

// E(p − p₀)⁺ under Beta(a, b), of mean `chance` = p₀ + gap. `term` is C(a + b, a)·p₀ᵃ·(1 − p₀)ᵇ.
__device__ double beta_excess(double chance, double gap, double tail, double term) {
    return chance * term * (1.0 - chance) + gap * tail;
}
