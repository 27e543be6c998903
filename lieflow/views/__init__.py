"""Novel view synthesis: Residual Latent Flow, its base, its controls and its baselines."""
