"""The point group of one molecule, protein assembly, mesh or point set."""
