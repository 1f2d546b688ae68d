"""Plans in which the incumbent runs beside the challenger, as a control: continue, stop or ship."""
