"""Stage 4: tests of each candidate, their power, and the choice of group and verdict."""
