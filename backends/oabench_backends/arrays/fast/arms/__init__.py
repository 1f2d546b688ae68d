"""Two Gaussian arms: a stage is many lines side by side, one for each count of the first arm's batches."""
