#!/bin/bash
# Runs a command where programs of another architecture can run, and mmdebstrap accepts them.
#   enter.sh ARCH COMMAND...      ARCH is amd64 or arm64
# The emulator is registered in a user namespace of its own (Linux 6.7 or later), and the rest of the computer is left
# as it was. That is also why its package is only unpacked: installing it would register it for everyone.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
arch=$1
shift
case $arch in
  amd64) emulator=qemu-x86_64-static machine='\x3e' cpu=max ;;
  # The pointer authentication of "max" is very slow to emulate.
  arm64) emulator=qemu-aarch64-static machine='\xb7' cpu=cortex-a72 ;;
  *) echo "There is no emulator for $arch." >&2; exit 1 ;;
esac

tools=$(mktemp -d)
trap 'rm -rf "$tools"' EXIT
chmod 755 "$tools"
echo "STEP Downloading an emulator for $arch"
# In newer releases the first package has only links into the second.
for package in qemu-user-static qemu-user; do
  [ ! -e "$tools/usr/bin/$emulator" ] || break
  (cd "$tools" && apt-get -qq -o APT::Sandbox::User=root download "$package" && dpkg-deb --extract "$package"_*.deb .)
done

# mmdebstrap's own check wants the emulator registered with the system.
mkdir "$tools/bin"
printf '#!/bin/bash\nexec %q --skip=check/qemu "$@"\n' "$(command -v mmdebstrap)" >"$tools/bin/mmdebstrap"
chmod +x "$tools/bin/mmdebstrap"
export PATH=$tools/bin:$PATH QEMU_CPU=$cpu

inside=(bash "$here/register.sh" "$tools/usr/bin/$emulator" "$machine" "$@")
if [ "$(id -u)" != 0 ]; then
  unshare --user --map-auto --map-root-user --mount "${inside[@]}"
  exit
fi

# Root has no range in /etc/subuid for unshare to use, but may write the maps itself, from outside.
unshare --user --mount sh -c 'until grep -q . /proc/self/uid_map; do sleep 0.05; done; exec "$@"' sh "${inside[@]}" &
while [ "$(readlink "/proc/$!/ns/user")" = "$(readlink /proc/$$/ns/user)" ]; do sleep 0.05; done
echo '0 0 65536' >"/proc/$!/gid_map"
echo '0 0 65536' >"/proc/$!/uid_map"
wait $!
