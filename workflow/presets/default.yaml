# Our recipe is config.yaml and the library's defaults, so this preset overrides nothing.
