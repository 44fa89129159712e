#!/bin/sh
# Network namespaces as hosts. They are cut off from the real network, and vanish with the command.
#
#   hosts.sh create COUNT COMMAND...   makes the hosts, and runs a launcher beside them
#   hosts.sh enter COUNT COMMAND...    runs a rank on its host; ranks fill the hosts in blocks
#
# Host N, from 1, has a boot id of its own, and these interfaces, in this order:
#
#   docker0  172.17.0.1/16      the same on every host, and leads nowhere
#   private  10.(100+N).0.1/24  different on every host, and leads nowhere
#   eth0     10.77.0.N/24       reaches all hosts
#   eth1     10.78.0.N/24       reaches all hosts
set -eu
PATH=$PATH:/usr/sbin:/sbin
verb=$1 count=$2
shift 2

case $verb in
create)
    [ "$(id -u)" = 0 ] || as_root=--map-root-user
    exec unshare ${as_root:+"$as_root"} --net --mount "$0" build "$count" "$@"
    ;;
build)
    mount -t tmpfs hosts /run
    ip -batch - <<END
link set lo up
link add switch0 up type bridge
link add switch1 up type bridge
END
    for host in $(seq "$count"); do
        ip netns add "host$host"
        cat /proc/sys/kernel/random/uuid >"/run/host$host.boot_id"
        ip -netns "host$host" -batch - <<END
link set lo up
link add docker0 type veth peer name private
link add eth0 type veth peer name port0-$host netns $$
link add eth1 type veth peer name port1-$host netns $$
address add 172.17.0.1/16 dev docker0
address add 10.$((100 + host)).0.1/24 dev private
address add 10.77.0.$host/24 dev eth0
address add 10.78.0.$host/24 dev eth1
link set docker0 up
link set private up
link set eth0 up
link set eth1 up
END
        ip link set "port0-$host" master switch0 up
        ip link set "port1-$host" master switch1 up
    done
    # The kernel marks a link as running a moment after it comes up.
    for host in $(seq "$count"); do
        while ip -netns "host$host" -brief link show type veth | grep -qv ' UP '; do sleep 0.05; done
    done
    exec "$@"
    ;;
enter)
    host=host$((PMI_RANK * count / PMI_SIZE + 1))
    exec ip netns exec "$host" "$0" boot "$count" "$host" "$@"
    ;;
boot)
    mount --no-mtab --bind "/run/$1.boot_id" /proc/sys/kernel/random/boot_id
    shift
    exec "$@"
    ;;
esac
