# Does the product's main job in a real VM on each system, on each push to a branch.
name: Platforms

on:
  push:
    branches: ["**"]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: platforms-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  image:
    name: Image
    uses: ./.github/workflows/image.yml

  main-job:
    name: Main job (${{ matrix.runner }}, ${{ matrix.accelerator }})
    needs: image
    strategy:
      fail-fast: false
      matrix:
        # Guesthouse chooses the accelerator by itself, and the job fails if it chooses another than the one named here.
        # The arm64 runners have no nested virtualisation, so they test the fall back to emulation.
        include:
          - { runner: ubuntu-24.04, image: amd64, accelerator: kvm }
          - { runner: ubuntu-24.04-arm, image: arm64, accelerator: tcg }
          - { runner: macos-15-intel, image: amd64, accelerator: vz }
          - { runner: macos-15, image: arm64, accelerator: tcg }
          - { runner: windows-2025, image: amd64, accelerator: whpx }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: actions/setup-node@v6
        with: { node-version: 24, package-manager-cache: false }
      - uses: actions/download-artifact@v8
        with:
          name: image-${{ matrix.image }}
          path: ${{ runner.temp }}/cache
      - run: node scripts/bootstrap.mjs build

      # The test's own set-up installs QEMU on Linux, and downloads vfkit on macOS.
      - name: Let the runner's account use KVM
        if: matrix.accelerator == 'kvm'
        run: sudo chmod a+rw /dev/kvm
      - name: Install QEMU with Homebrew
        if: runner.os == 'macOS' && matrix.accelerator == 'tcg'
        run: brew install qemu
      - name: Install QEMU as the app's button does
        if: runner.os == 'Windows'
        run: |
          node --input-type=module --eval "
            import { runSetupAction } from './electron/engine/sandbox/qemu/windows-setup.ts';
            await runSetupAction('qemu');"

      - name: Run the main job
        env:
          GUESTHOUSE_CACHE: ${{ runner.temp }}/cache
          ACCELERATOR: ${{ matrix.accelerator }}
        run: node scripts/bootstrap.mjs test-slow platform "$ACCELERATOR"
