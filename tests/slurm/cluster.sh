#!/usr/bin/env bash
# A Slurm cluster of two nodes, n1 and n2, on one machine. It needs root.
#
# usage: unshare --net --pid --mount-proc --kill-child cluster.sh FOLDER
#
# It runs until it is killed, and its namespaces take everything that it started with them. Once
# FOLDER/ready exists, enter those namespaces and call `cluster.sh FOLDER HOST COMMAND...` to run a
# command on n1, n2 or login. FOLDER/local is another folder on each host, as a node's /tmp is.
set -euo pipefail
folder=$1
export SLURM_CONF=$folder/slurm.conf

if [ $# -gt 1 ]; then
    # shellcheck disable=SC2016  # The inner shell expands these.
    exec unshare --uts --mount bash -c '
        hostname "$2"
        mount --bind "$1/hosts" /etc/hosts
        mount --bind "$1/local-$2" "$1/local"
        exec "${@:3}"' bash "$@"
fi

if [ $$ != 1 ] || [ "$(ip -o link | grep -c 'state UP')" != 0 ]; then
    echo "cluster.sh needs a pid namespace and a network namespace of its own" >&2
    exit 1
fi

# glibc resolves no name to IPv4 while 127.0.0.1 is the only address.
ip link set lo up
ip address add 127.0.0.11/8 dev lo
ip address add 127.0.0.12/8 dev lo
printf '%s\n' '127.0.0.1 localhost login' '127.0.0.11 n1' '127.0.0.12 n2' >"$folder/hosts"
mkdir "$folder"/{state,munge,local,local-login,local-n1,local-n2}

cat >"$SLURM_CONF" <<END
ClusterName=fxtail
SlurmctldHost=login(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$folder/munge/socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool-%n
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd-%n.pid
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/slurmd-%n.log
# Without cgroups, and with more processors than the machine has.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
MpiDefault=pmix
# PMIx fails if two nodes share this folder.
TmpFS=$folder/local
ReturnToService=2
NodeName=n1 NodeAddr=127.0.0.11 Port=17001 CPUs=32
NodeName=n2 NodeAddr=127.0.0.12 Port=17002 CPUs=32
PartitionName=main Nodes=n1,n2 Default=YES State=UP
END

(umask 077 && head -c 128 /dev/urandom >"$folder/munge/key")
# --force, because the folders above a test's own need not be open to all.
munged --force --key-file="$folder/munge/key" --socket="$folder/munge/socket" \
    --pid-file="$folder/munge/pid" --log-file="$folder/munge/log" --seed-file="$folder/munge/seed"
"$0" "$folder" login slurmctld
for node in n1 n2; do
    "$0" "$folder" $node slurmd -N $node
done
until [ "$("$0" "$folder" login sinfo --noheader --states=idle --format=%D)" = 2 ]; do
    sleep 0.2
done
touch "$folder/ready"

# As the namespace's first process, this shell collects the daemons' children.
sleep infinity &
wait
