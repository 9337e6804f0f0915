# shellcheck shell=sh
# Holds a boot where the initramfs hands over to the seed, so that the stand-in can save the kernel. A machine that
# wakes from that state finds its own disks, unpacks its own seed, and runs the seed's "boot" from the start.
set -e
: >/parked

# Every boot needs these, and the saved state has them unpacked and compiled.
mount -o bind /dev /lower/dev
mount -o bind /seed /lower/run
PATH=/usr/bin:/bin chroot /lower /bin/sh /run/preload
chroot /lower /usr/sbin/modprobe vsock_loopback
chroot /lower /usr/bin/python3 -IS -m compileall -q --invalidation-mode checked-hash -s /run -p /run/guesthouse \
  /run/files /run/repositories /run/relay
umount /lower/run /lower/dev
find /seed -type f ! -name '*.pyc' -exec rm {} +

# The kernel reads a disk's size when it binds the driver, so it lets go of all but the image.
driver=/sys/bus/virtio/drivers/virtio_blk
devices=
for disk in /sys/block/vd[b-z]; do
  device=$(basename "$(readlink "$disk/device")")
  devices="$devices $device"
  echo "$device" >$driver/unbind
done

port=$(dirname "$(grep -lx stand-in /sys/class/virtio-ports/*/name)")
exec 3<>"/dev/${port##*/}"
echo >&3
read -r seconds count <&3
exec 3>&-

date -s "@$seconds" >/dev/null
for device in $devices; do
  [ $((count -= 1)) -eq 0 ] && break
  echo "$device" >$driver/bind
done
tar -xf /dev/vdc -C /seed
exec sh /seed/boot
