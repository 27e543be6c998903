#!/bin/sh
# slurm-status.sh sacct|squeue ARGUMENT...
# Run the SLURM plugin's status query, and rewrite the "ID|STATE" lines that it misreads. It waits
# indefinitely on PREEMPTED and on "CANCELLED by UID". It resubmits after NODE_FAIL, even if SLURM
# has requeued the job.
set -eu

output=$("$@")
controller_states=
case $output in *'|PREEMPTED'* | *'|NODE_FAIL'*)
    # Accounting can still show a requeued job's previous run, so the controller's state wins.
    controller_states=$(squeue --me --all --states=all --noheader --format='%A|%T')
    ;;
esac

printf '%s\n' "$output" | controller_states=$controller_states awk -F '|' -v OFS='|' '
    BEGIN {
        field_count = split(ENVIRON["controller_states"], fields, /[|\n]/)
        for (i = 1; i < field_count; i += 2) state[fields[i]] = fields[i + 1]
    }
    $2 ~ /^(PREEMPTED|NODE_FAIL)$/ && $1 in state { $2 = state[$1] }
    $2 ~ /^(PREEMPTED$|CANCELLED by)/ { $2 = "CANCELLED" }
    { print }'
