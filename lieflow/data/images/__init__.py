"""Image data sets for view synthesis: readers, a renderer, splits and pairs."""
