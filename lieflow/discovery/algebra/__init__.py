"""Discovery from labels, and in more than three dimensions. `docs/labels.md` gives the method."""
