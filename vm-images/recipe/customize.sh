#!/bin/bash
# Runs inside the new root. Leaves "kernel", "initrd" and "sources" in its own directory.
set -euo pipefail
cd "$(dirname "$0")"

dpkg-deb --extract linux-image-*.deb linux
release=$(basename linux/usr/lib/modules/*)
mkdir -p /usr/lib/modules
mv "linux/usr/lib/modules/$release" /usr/lib/modules/
depmod "$release"

# On x64 the hypervisor boots the uncompressed kernel directly (PVH), which saves over a second under emulation.
python3 - "linux/boot/vmlinuz-$release" <<'PY'
import struct, subprocess, sys
image = open(sys.argv[1], 'rb').read()
if image[0x202:0x206] == b'HdrS':
    offset, length = struct.unpack_from('<II', image, 0x248)
    start = (image[0x1F1] + 1) * 512 + offset
    payload = image[start:start + length - 4]  # The last four bytes hold the unpacked size.
    unpack = {b'\xfd7': ['xz', '-dc'], b'\x28\xb5': ['zstd', '-dc'], b'\x1f\x8b': ['gzip', '-dc']}[payload[:2]]
    image = subprocess.run(unpack, input=payload, stdout=subprocess.PIPE, check=True).stdout
open('kernel', 'wb').write(image)
PY

mkdir -p initramfs/{bin,dev,proc,sys,modules,lower,disk,root}
cp /usr/bin/busybox initramfs/bin/
install -m 755 initramfs-init initramfs/init
modprobe --set-version "$release" --show-depends --all virtio_pci virtio_blk virtio_console virtio_rng squashfs overlay ext4 |
  awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
  while read -r module; do
    name=$(basename "$module" .xz)
    xz -dcf "$module" >"initramfs/modules/$name"
    echo "$name" >>initramfs/modules/order
  done
(cd initramfs && find . | busybox cpio -o -H newc) >initrd

mkdir -p /usr/local/lib/node_modules/npm
tar -xzf node.tgz --no-same-owner --strip-components=1 -C /usr/local package/bin/node
tar -xzf npm.tgz --no-same-owner --strip-components=1 -C /usr/local/lib/node_modules/npm
chmod +x /usr/local/bin/node /usr/local/lib/node_modules/npm/bin/*.js
ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm
ln -s ../lib/node_modules/npm/bin/npx-cli.js /usr/local/bin/npx

useradd --create-home --uid 1000 --shell /bin/bash agent
echo 'agent ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/agent
chmod 440 /etc/sudoers.d/agent
# sshd starts root's shell for every command, and dash starts several times faster than bash.
usermod --shell /bin/sh root

# Debian's pip refuses to install into the system, so the default Python is a venv that sees the system's packages.
python3 -m venv --system-site-packages /opt/venv
chown -R agent:agent /opt/venv

# Where the package managers fetch from, by their own account. The engine trusts this list, and never a running guest's.
{
  env -i apt-get indextargets --no-release-info --format '$(REPO_URI)'
  env -i HOME=/root /usr/local/bin/node /usr/local/bin/npm config get registry
  /opt/venv/bin/python3 -c 'from pip._internal.models.index import PyPI as p; print(p.simple_url, "https://" + p.file_storage_domain, sep="\n")'
} | sort -u >sources
rm -rf /root/.npm

# These are large, and cannot be in left-out.txt: a Python package does not install without all its modules.
rm -r /usr/lib/python3/dist-packages/{pandas,numpy/*}/tests

git config --system user.name 'Guesthouse agent'
git config --system user.email agent@guesthouse.invalid
git config --system core.quotepath false
git config --system init.defaultBranch main

# Nothing of the machine that built the image may stay in it.
rm -f /etc/ssh/ssh_host_*
: >/etc/resolv.conf
echo guesthouse >/etc/hostname
printf '127.0.0.1 localhost guesthouse\n::1 localhost\n' >/etc/hosts
mkdir /work
