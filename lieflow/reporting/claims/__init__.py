"""The verdicts on the claims of the two papers."""
