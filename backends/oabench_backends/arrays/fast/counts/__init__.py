"""One Bernoulli arm against a known rate, and its indices."""
