"""LieFlow: flow matching on a Lie group."""
