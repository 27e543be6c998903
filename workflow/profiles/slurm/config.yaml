# Edit the account and the two partitions. The rules state their own memory, time and GPUs.
default-resources:
  # slurm_account: my_account # without this line, your default account
  slurm_partition: cpu
set-resources:
  train: &gpu
    slurm_partition: gpu
    # If your site wants --gres in place of --gpus, add these two lines:
    # gpu: 0
    # gres: "gpu:1"
  train_views: *gpu
  search: *gpu
  epoch_times: *gpu
  # To sample on GPU nodes too, which suits preset=paper, add these two lines:
  # sample:
  #   <<: [*gpu, {gpu: 1}]

executor: slurm
jobs: 50
retries: 2 # each with twice the memory and time; training resumes from its checkpoint
latency-wait: 60
slurm-init-seconds-before-status-checks: 10
slurm-pass-command-as-script: true # with --wrap, the shell would expand a `$` in a path

# Short jobs are grouped into one submission, and run sequentially.
cores: 1
group-components:
  data: 4
  training: 16
  views: 2
  scoring: 24
  drawing: 12
