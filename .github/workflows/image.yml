# Builds the VM's image for both architectures, as the artifacts image-amd64 and image-arm64. Each is laid out as a cache.
name: Image

on:
  workflow_call:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  image:
    name: Image (${{ matrix.image }})
    strategy:
      matrix:
        include:
          - { image: amd64, runner: ubuntu-24.04 }
          - { image: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    # The recipe needs Debian's current keys, and the image takes over this system's package source, which is the public one.
    container:
      image: node:24-trixie
      options: --privileged
    env:
      GUESTHOUSE_CACHE: /tmp/cache
      # The set-up also boots the image. Other jobs test acceleration.
      GUESTHOUSE_ACCELERATOR: tcg
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - run: apt-get update -q && npm run setup
      - name: List the image's source packages
        env:
          IMAGE: ${{ matrix.image }}
        run: |
          mkdir /tmp/dpkg
          unsquashfs -cat /tmp/cache/images/*/root.squashfs var/lib/dpkg/status >/tmp/dpkg/status
          {
            dpkg-query --admindir=/tmp/dpkg --show --showformat="\${source:Package} \${source:Version}\n" | sort -u
            # The kernel is unpacked from its package, and not installed.
            grep -aom1 'Linux version [0-9][[:print:]]*' /tmp/cache/images/*/kernel
          } >"image-$IMAGE-packages.txt"
      - uses: actions/upload-artifact@v6
        with:
          name: image-${{ matrix.image }}
          path: |
            /tmp/cache/images
            /tmp/cache/recipes
          compression-level: 0
          retention-days: 3
          if-no-files-found: error
      - uses: actions/upload-artifact@v6
        with:
          name: release-image-${{ matrix.image }}
          path: image-*-packages.txt
          if-no-files-found: error
