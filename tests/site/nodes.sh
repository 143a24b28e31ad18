#!/usr/bin/env bash
# Debian 12 nodes with a real systemd as their first process, on a private bridge. It needs root.
#
# usage: nodes.sh tree                          makes the nodes' files, once, and prints their folder
#        nodes.sh up FOLDER NODE...             boots them; they share FOLDER/home as /home
#        nodes.sh on FOLDER NODE COMMAND...
#        nodes.sh down FOLDER
#
# Each node has namespaces of its own, and one new cgroup without controllers, so MemoryMax= does not
# bind there. Its /proc/sys and /sys are read-only, so that it changes nothing in the host's kernel.
set -euo pipefail
cache=${FXTAIL_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/fxtail-tests}
tree=$cache/site-tree
cgroups=$(findmnt --noheadings --types cgroup2 --output TARGET | head -n 1)
packages="libpam-systemd openssh-server openssh-client slurm-wlm munge openmpi-bin libfxt2 libgomp1 libpmix-dev prometheus"

make_tree() {
    [ "$(cat "$tree/complete" 2>/dev/null)" != "$packages" ] || return 0
    local mirror
    # shellcheck disable=SC2016 # apt expands this field
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Release: bookworm' | sed -n 1p)
    rm -rf "$tree"
    debootstrap --variant=minbase --include=systemd,systemd-sysv,dbus,procps,iproute2,curl,acl \
        bookworm "$tree" "$mirror"
    # No service may start in the chroot, which has the host's network.
    printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$tree/usr/sbin/policy-rc.d"
    # shellcheck disable=SC2086 # a list of words
    DEBIAN_FRONTEND=noninteractive unshare --mount --pid --fork --mount-proc="$tree/proc" \
        chroot "$tree" apt-get install --yes --no-install-recommends $packages
    rm "$tree/usr/sbin/policy-rc.d"
    # A test starts these on the nodes that need them.
    systemctl --root="$tree" disable slurmd slurmctld prometheus
    : >"$tree/etc/machine-id"
    : >"$tree/etc/resolv.conf"
    echo "$packages" >"$tree/complete"
}

# Runs as the first process of the node's namespaces, and becomes its systemd.
boot() {
    local node=$folder/$1 root=$folder/$1/root
    mount -t overlay overlay -o "lowerdir=$tree,upperdir=$node/upper,workdir=$node/work" "$root"
    hostname "$1"
    echo "$1" >"$root/etc/hostname"
    cp "$folder/hosts" "$root/etc/hosts"
    mount --bind "$folder/home" "$root/home"
    mount -t proc proc "$root/proc"
    mount -o bind,ro "$root/proc/sys" "$root/proc/sys"
    mount -t sysfs -o ro sysfs "$root/sys"
    mount -t cgroup2 cgroup2 "$root/sys/fs/cgroup"
    mount -t tmpfs -o mode=755 tmpfs "$root/dev"
    cp -a /dev/{null,zero,full,random,urandom,tty} "$root/dev"
    mkdir "$root/dev/pts"
    mount -t devpts -o newinstance,ptmxmode=666,gid=5 devpts "$root/dev/pts"
    ln -s pts/ptmx "$root/dev/ptmx"
    cd "$root"
    pivot_root . mnt
    umount --lazy /mnt
    mount --make-rshared /
    exec env -i container=other setpriv \
        --bounding-set -sys_module,-sys_time,-sys_rawio,-syslog,-audit_control,-audit_read /sbin/init
}

up() {
    local node number=10
    mkdir -p "$folder/home"
    echo "$@" >"$folder/nodes"
    echo 127.0.0.1 localhost >"$folder/hosts"
    ip netns add "$site"
    ip -n "$site" link add bridge up type bridge
    for node; do
        number=$((number + 1))
        echo "10.77.0.$number $node" >>"$folder/hosts"
        mkdir -p "$folder/$node"/{upper,work,root}
        mkdir "$cgroups/$site-$node"
        ip netns add "$site-$node"
        ip -n "$site" link add "to-$node" up master bridge type veth peer eth0 netns "$site-$node"
        ip -n "$site-$node" address add "10.77.0.$number/24" dev eth0
        ip -n "$site-$node" link set eth0 up
    done
    for node; do
        (
            echo $BASHPID >"$folder/$node/pid"
            echo $BASHPID >"$cgroups/$site-$node/cgroup.procs"
            exec setsid nsenter --net="/run/netns/$site-$node" \
                unshare --mount --uts --ipc --cgroup --pid --fork "$0" boot "$folder" "$node"
        ) </dev/null &>"$folder/$node/log" &
    done
    for node; do
        for _ in {1..300}; do
            ! "$0" on "$folder" "$node" test -S /run/systemd/private 2>/dev/null || break
            sleep 0.2
        done
        # A unit that needs hardware may fail, which makes the state "degraded".
        "$0" on "$folder" "$node" systemctl is-system-running --wait | grep -E 'running|degraded' ||
            [ "${PIPESTATUS[1]}" = 0 ]
    done
}

on() {
    local systemd
    systemd=$(pgrep --parent "$(cat "$folder/$1/pid")")
    mkdir -p "$cgroups/$site-$1/visitors"
    echo $$ >"$cgroups/$site-$1/visitors/cgroup.procs"
    exec nsenter --target "$systemd" --mount --uts --ipc --net --pid --cgroup \
        env -i PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 "${@:2}"
}

down() {
    local node nodes
    read -ra nodes <"$folder/nodes"
    for node in "${nodes[@]}"; do
        echo 1 >"$cgroups/$site-$node/cgroup.kill"
        until grep -qx 'populated 0' "$cgroups/$site-$node/cgroup.events"; do sleep 0.1; done
        find "$cgroups/$site-$node" -depth -type d -delete
        ip netns delete "$site-$node"
    done
    ip netns delete "$site"
}

if [ "$1" = tree ]; then
    make_tree >&2
    echo "$tree"
else
    folder=$2
    # It names this site's network namespaces and cgroups.
    site=fxtail-$(cksum <<<"$folder" | cut -d ' ' -f 1)
    case $1 in
    up) up "${@:3}" ;;
    boot) boot "$3" ;;
    on) on "${@:3}" ;;
    down) down ;;
    *) exit 2 ;;
    esac
fi
