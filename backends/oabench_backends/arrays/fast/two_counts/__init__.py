"""Two Bernoulli arms, one play at a time. `TwoCountSchedule` says how the states lie in rows."""
