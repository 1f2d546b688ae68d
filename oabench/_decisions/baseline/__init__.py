"""Plans against an incumbent whose mean is known: continue or stop."""
