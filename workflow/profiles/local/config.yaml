# One machine, with all of its cores.
cores: all
max-jobs-per-timespan: 300/3s # as in profiles/default
