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
    open('bzImage', 'wb').write(image)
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

# With Node's headers here, a native module builds without a download.
tar -xzf node.tgz --no-same-owner --strip-components=1 -C /usr/local package/bin/node package/include
chmod +x /usr/local/bin/node
for tool in npm pnpm yarn playwright-core; do
  mkdir -p "/usr/local/lib/node_modules/$tool"
  tar -xzf "$tool.tgz" --no-same-owner --strip-components=1 -C "/usr/local/lib/node_modules/$tool"
done
for link in npm:npm/bin/npm-cli.js npx:npm/bin/npx-cli.js pnpm:pnpm/bin/pnpm.mjs pnpx:pnpm/bin/pnpx.mjs yarn:yarn/bin/yarn.js; do
  chmod +x "/usr/local/lib/node_modules/${link#*:}"
  ln -s "../lib/node_modules/${link#*:}" "/usr/local/bin/${link%%:*}"
done

useradd --create-home --uid 1000 --shell /bin/bash agent
echo 'agent ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/agent
chmod 440 /etc/sudoers.d/agent
# sshd starts root's shell for every command, and dash starts several times faster than bash.
usermod --shell /bin/sh root

# Debian's pip refuses to install into the system, so the default Python is a venv that sees the system's packages.
python3 -m venv --system-site-packages /opt/venv
chown -R agent:agent /opt/venv

cat /etc/ssl/certs/ca-certificates.crt >>authorities
# These name files of the computer that builds the image, and pip prefers them to its own option.
unset REQUESTS_CA_BUNDLE CURL_CA_BUNDLE
packages=$(python3 -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
/opt/venv/bin/pip install --quiet --no-cache-dir --disable-pip-version-check --root-user-action=ignore --cert authorities \
  --no-deps --only-binary :all: --require-hashes --requirement requirements.txt --target "$packages"
mv "$packages"/bin/{uv,uvx} /usr/local/bin/
rm -r "$packages"/{bin,uv,uv-*}

# Where the package managers fetch from, by their own account. The engine trusts this list, and never a running guest's.
for package in managers/*.deb; do dpkg-deb --extract "$package" managers/root; done
python3 list-sources.py managers/root authorities >sources
rm -rf /root/{.npm,.cache,.yarn,.yarnrc} /tmp/{yarn--*,node-compile-cache,v8-compile-cache-*}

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
