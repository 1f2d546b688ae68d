"""Games on counts against a known rate: the minimax rule, and the best limits that need no coin."""
