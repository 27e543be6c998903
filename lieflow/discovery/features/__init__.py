"""Stage 2: equivariant and invariant features of each cloud."""
