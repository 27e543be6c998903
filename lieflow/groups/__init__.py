"""Hypothesis groups, in which a method searches, and target subgroups, which only scores see."""
