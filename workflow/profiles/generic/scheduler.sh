#!/bin/sh
# Submit, query and cancel jobs on PBS Pro, LSF or SGE, whichever this machine has.
#   scheduler.sh submit ACCOUNT CPU_QUEUE GPU_QUEUE GPU_COUNT MEGABYTES MINUTES JOB_SCRIPT
#   scheduler.sh status JOB_ID      prints running, success or failed
#   scheduler.sh JOB_ID...          cancels
# Each job writes its exit status to JOB_SCRIPT.exit, because a scheduler may keep no job history.
set -eu

LATENCY_SECONDS=60 # the time for which a shared file system may hide a new file
LOG_DIRECTORY=$PWD/.snakemake/cluster_logs
RECORD_DIRECTORY=.snakemake/cluster_jobs # a restarted workflow reads the links JOB_ID.sh

if command -v bsub >/dev/null; then
    scheduler=lsf
elif [ -n "${SGE_ROOT:-}" ]; then
    scheduler=sge
else
    scheduler=pbs
fi

write_wrapper() {
    quoted_script="'$(printf %s "$1" | sed "s/'/'\\\\''/g")'"
    cat <<WRAPPER
#!/bin/sh
script=$quoted_script
sh "\$script"
status=\$?
echo \$status >"\$script.exit.tmp" && mv "\$script.exit.tmp" "\$script.exit"
exit \$status
WRAPPER
}

submit_job() {
    account=$1 queue=$2 gpu_count=$4 megabytes=$5 minutes=$6 script=$7
    if [ "$gpu_count" -gt 0 ]; then queue=$3; else gpu_count=; fi
    walltime=$(printf '%02d:%02d:00' $((minutes / 60)) $((minutes % 60)))
    mkdir -p "$LOG_DIRECTORY" "$RECORD_DIRECTORY"
    rm -f "$script.exit" # a retry reuses the script's path
    wrapper=${script%.sh}.job
    write_wrapper "$script" >"$wrapper"
    case $scheduler in
    pbs) job_id=$(qsub -V -A "$account" -q "$queue" -j oe -o "$LOG_DIRECTORY" \
        -l "walltime=$walltime" \
        -l "select=1:ncpus=1:mem=${megabytes}mb${gpu_count:+:ngpus=$gpu_count}" "$wrapper") ;;
    # Without -S, SGE ignores the #! line and uses the queue's shell, which is csh by default.
    sge) job_id=$(qsub -terse -V -cwd -S /bin/sh -A "$account" -q "$queue" -j y \
        -o "$LOG_DIRECTORY" \
        -l "h_rt=$walltime,mem_free=${megabytes}M${gpu_count:+,gpu=$gpu_count}" "$wrapper") ;;
    lsf)
        output=$(bsub -P "$account" -q "$queue" -o "$LOG_DIRECTORY/%J.log" -W "$minutes" \
            -R "rusage[mem=${megabytes}MB]" ${gpu_count:+-gpu "num=$gpu_count"} <"$wrapper")
        job_id=$(echo "$output" | sed -n 's/^Job <\([0-9]*\)>.*/\1/p')
        ;;
    esac
    ln -sf "$script" "$RECORD_DIRECTORY/${job_id:?the scheduler printed no job ID}.sh"
    rm -f "$RECORD_DIRECTORY/$job_id.ended" # schedulers reuse IDs
    echo "$job_id"
}

# Print ended, error or active. An unreachable scheduler gives active.
query_scheduler() {
    case $scheduler in
    pbs) output=$(qstat -f "$1" 2>&1) || true ;;
    lsf) output=$(bjobs -noheader -o stat "$1" 2>&1) || true ;;
    sge) output=$(qstat -j "$1" 2>&1) || true ;;
    esac
    case $scheduler:$output in
    pbs:*"Unknown Job Id"* | pbs:*"Job has finished"* | pbs:*"job_state = F"*) echo ended ;;
    lsf:*DONE* | lsf:*EXIT* | lsf:*"is not found"*) echo ended ;;
    sge:*"Following jobs do not exist"*) echo ended ;;
    sge:*"error reason"*) echo error ;;
    *) echo active ;;
    esac
}

get_status() {
    record=$RECORD_DIRECTORY/$1
    exit_status=$(cat "$(readlink "$record.sh").exit" 2>/dev/null) || true
    if [ "$exit_status" = 0 ]; then echo success; return; fi
    # A nonzero exit status is final only once the job has ended, since it may be rescheduled.
    case $(query_scheduler "$1") in
    active) rm -f "$record.ended"; echo running ;;
    error) cancel_jobs "$1" >&2 || true; echo failed ;; # SGE keeps such a job in the queue
    ended)
        # With no exit status, either the job was killed or the file is not visible yet.
        [ -s "$record.ended" ] || date +%s >"$record.ended"
        elapsed_seconds=$(($(date +%s) - $(cat "$record.ended")))
        if [ -z "$exit_status" ] && [ $elapsed_seconds -lt $LATENCY_SECONDS ]; then
            echo running
        else
            echo failed
        fi
        ;;
    esac
}

cancel_jobs() {
    if [ $scheduler = lsf ]; then bkill "$@"; else qdel "$@"; fi
}

case $1 in
submit) shift; submit_job "$@" ;;
status) get_status "$2" ;;
*) cancel_jobs "$@" ;;
esac
