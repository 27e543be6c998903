# PBS Pro, LSF or SGE. Edit the account and the two queues.
default-resources:
  account: my_account
  cpu_queue: cpu
  gpu_queue: gpu
  gpu: 0

# `$LIEFLOW_PROFILES/generic/scheduler.sh` is a wrapper of the cancel command's script, so a copy
# of this directory calls its own scheduler.sh.
executor: cluster-generic
cluster-generic-submit-cmd: >-
  sh "$LIEFLOW_PROFILES/generic/scheduler.sh" submit {resources.account:q} {resources.cpu_queue:q}
  {resources.gpu_queue:q} {resources.gpu} {resources.mem_mb} {resources.runtime}
cluster-generic-status-cmd: sh "$LIEFLOW_PROFILES/generic/scheduler.sh" status
cluster-generic-cancel-cmd: scheduler.sh
jobs: 50
retries: 2 # each with twice the memory and time; training resumes from its checkpoint
latency-wait: 60

# Short jobs are grouped into one submission, and run sequentially.
cores: 1
group-components:
  data: 4
  training: 16
  views: 2
  scoring: 24
  drawing: 12
