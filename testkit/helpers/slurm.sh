#!/bin/sh
# Runs `srun ARGUMENTS...` on a one-node Slurm cluster of its own. That cluster authenticates no one,
# so it lives in a private network namespace; a pid namespace ends its daemons with this script.
set -eu
PATH=$PATH:/usr/sbin:/sbin

if [ "${1:-}" != --inside ]; then
    folder=$(mktemp -d)
    trap 'rm -rf "$folder"' EXIT
    unshare --net --pid --mount-proc --kill-child "$0" --inside "$folder" "$@"
    exit
fi
folder=$2
shift 2

ip link set lo up
# Without a second address, getaddrinfo fails.
ip address add 127.0.0.2/8 dev lo
host=$(hostname -s)
mkdir "$folder/state" "$folder/spool" "$folder/tmp"
export SLURM_CONF="$folder/slurm.conf"
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/controller.pid
SlurmdPidFile=$folder/node.pid
TmpFS=$folder/tmp
NodeName=$host NodeAddr=127.0.0.1 CPUs=1
PartitionName=all Nodes=ALL Default=YES
END

slurmctld -D -c >"$folder/log" 2>&1 &
slurmd -D >>"$folder/log" 2>&1 &
for _ in $(seq 300); do
    if [ "$(sinfo --noheader --format %t 2>/dev/null)" = idle ]; then
        timeout 100 srun "$@"
        exit
    fi
    sleep 0.1
done
cat "$folder/log" >&2
exit 1
