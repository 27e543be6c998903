# One machine with GPUs. Small jobs share a GPU, and large ones lock a whole one.
cores: all
default-resources:
  default_device: cuda # not under `config`, which --config on the command line would replace
