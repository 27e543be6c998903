#!/usr/bin/env bash
# Run a command beside a one-node SLURM on loopback, which has two fake GPUs. Needs root.
set -euo pipefail
export PATH=$PATH:/usr/sbin

if [ "$(id -u)" != 0 ]; then echo "Starting SLURM needs root: use sudo, or a container." >&2; exit 1; fi
if ! type slurmctld slurmd munged sbatch &>/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
        munge slurmctld slurmd slurm-client >/dev/null
fi
host=$(hostname -s)
case $(getent ahostsv4 "$(hostname)" | head -n 1) in
127.*) ;;
*) echo "SLURM listens at the host name's address, and $host is not on loopback." >&2; exit 1 ;;
esac

directory=$(mktemp -d)
daemons=()
stop_daemons() {
    scancel --user=root || true
    for _ in $(seq 20); do [ -z "$(squeue --noheader)" ] && break; sleep 0.5; done
    kill "${daemons[@]}"
    wait
    rm -rf "$directory"
}
trap stop_daemons EXIT

chmod 755 "$directory"
mkdir "$directory"/{state,spool,bin}
export SLURM_CONF=$directory/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$directory/munge.socket
StateSaveLocation=$directory/state
SlurmdSpoolDir=$directory/spool
SlurmctldPidFile=$directory/slurmctld.pid
SlurmdPidFile=$directory/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MinJobAge=3600
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=2
GresTypes=gpu
NodeName=$host NodeAddr=127.0.0.1 CPUs=3 RealMemory=16000 Gres=gpu:fake:2
PartitionName=cpu Nodes=$host Default=YES
PartitionName=gpu Nodes=$host
PartitionName=urgent Nodes=$host PriorityTier=2
CONF
for index in 0 1; do mknod "$directory/gpu$index" c 1 3; done
echo "Name=gpu Type=fake File=$directory/gpu[0-1]" >"$directory/gres.conf"

# Snakemake's plugin clears SLURM_CONF before it calls srun, which then cannot find this cluster.
printf '#!/bin/sh\nSLURM_CONF=%s exec %s "$@"\n' "$SLURM_CONF" "$(command -v srun)" >"$directory/bin/srun"
chmod +x "$directory/bin/srun"
export PATH=$directory/bin:$PATH

mungekey --create --keyfile "$directory/munge.key"
munged --foreground --key-file="$directory/munge.key" --socket="$directory/munge.socket" \
    --pid-file="$directory/munged.pid" --seed-file="$directory/munged.seed" &>"$directory/munged.log" &
daemons+=($!)
for _ in $(seq 50); do [ -S "$directory/munge.socket" ] && break; sleep 0.1; done
for daemon in slurmctld slurmd; do
    $daemon -D &>"$directory/$daemon.log" &
    daemons+=($!)
done
for _ in $(seq 60); do [ "$(sinfo --noheader --format=%t 2>/dev/null)" = idle ] && break; sleep 0.5; done
[ "$(sinfo --noheader --format=%t)" = idle ] || { cat "$directory"/*.log >&2; exit 1; }

"$@"
