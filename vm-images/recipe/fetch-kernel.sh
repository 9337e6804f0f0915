#!/bin/sh
# Downloads Debian's cloud kernel beside this script. Installing it would bring an initramfs generator that we do not use.
set -eu
cd "$(dirname "$0")"
package=$(apt-cache depends "linux-image-cloud-$1" | sed -n 's/^ *Depends: \(linux-image-.*\)/\1/p')
apt-get -o APT::Sandbox::User=root download "$package"
