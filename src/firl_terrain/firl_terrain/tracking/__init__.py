"""Finding and following what moves, from range data alone."""
