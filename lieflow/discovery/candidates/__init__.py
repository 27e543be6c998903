"""Stage 3: the point groups that can be named, and the frame in which each fits best."""
