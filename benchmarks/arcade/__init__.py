"""ARCADe's results: the paper's tables and figures, its speed, and the shipped priors."""
