"""Stage 1: a cleaned sample of the clouds, in coordinates where a symmetry is orthogonal."""
