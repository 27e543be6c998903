"""One reader for each image data set."""
