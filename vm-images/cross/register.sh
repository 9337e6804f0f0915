#!/bin/bash
# The part of enter.sh that runs in the new namespaces.
#   register.sh EMULATOR ELF-MACHINE COMMAND...
set -euo pipefail

if grep -q 4294967295 /proc/self/uid_map; then
  echo 'This would register the emulator for the whole computer. Use enter.sh.' >&2
  exit 1
fi
if ! mount -t binfmt_misc binfmt /proc/sys/fs/binfmt_misc; then
  echo "Building another architecture's image needs Linux 6.7 or later." >&2
  exit 1
fi
# A 64-bit little-endian ELF program, or position-independent one, for that machine.
magic='\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00'$2'\x00'
mask='\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff'
# With "F" the kernel opens the emulator now, so that it is found from inside the new root too.
printf '%s' ":guesthouse:M::$magic:$mask:$1:F" >/proc/sys/fs/binfmt_misc/register
shift 2
exec "$@"
