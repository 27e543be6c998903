# Loaded automatically. Its keys replace a site profile's, so executors and resources stay out.
__use_yte__: true
__definitions__:
  - import os, sys

rerun-triggers: mtime # a job's settings, data and code are hashed into its path
nolock: true # jobs cannot overwrite each other, and a killed run then needs no --unlock
rerun-incomplete: true # an interrupted job resumes from its checkpoint
keep-going: true # a failed job blocks only the jobs that need it
scheduler: greedy # every job takes one core, so the solver has nothing to add

# For each finished job, Snakemake 9.27 adds one scheduling round to every timespan of its rate
# limit. These keep the rounds short and rare, unless a site's profile may have a limit of its own.
scheduler-subsample: 16
?if "--profile" not in " ".join(sys.argv) and "SNAKEMAKE_PROFILE" not in os.environ:
  max-jobs-per-timespan: 300/3s
