# A tag such as v1.2.3 leaves a draft release. A run by hand builds and tests the same, and publishes nothing.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  checks:
    name: Checks
    uses: ./.github/workflows/checks.yml

  image:
    name: Image
    uses: ./.github/workflows/image.yml

  package:
    name: Package and smoke test (${{ matrix.runner }})
    needs: image
    strategy:
      fail-fast: false
      matrix:
        include:
          - { image: amd64, runner: ubuntu-24.04 }
          - { image: arm64, runner: ubuntu-24.04-arm }
          - { image: arm64, runner: macos-15 }
          - { image: amd64, runner: macos-15-intel }
          - { image: amd64, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      # The arm64 runners cannot accelerate a VM.
      GUESTHOUSE_BOOT_SECONDS: "600"
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: actions/setup-node@v6
        with: { node-version: 24, package-manager-cache: false }
      - uses: actions/download-artifact@v8
        with:
          name: image-${{ matrix.image }}
          path: ${{ runner.temp }}/cache
      # The packages are installed in a step of their own, so that no install script sees a certificate.
      - run: node scripts/bootstrap.mjs build
      - name: Package
        env:
          GUESTHOUSE_CACHE: ${{ runner.temp }}/cache
          CSC_LINK: ${{ runner.os == 'macOS' && secrets.MAC_CERTIFICATE || '' }}
          CSC_KEY_PASSWORD: ${{ runner.os == 'macOS' && secrets.MAC_CERTIFICATE_PASSWORD || '' }}
          APPLE_ID: ${{ runner.os == 'macOS' && secrets.APPLE_ID || '' }}
          APPLE_APP_SPECIFIC_PASSWORD: ${{ runner.os == 'macOS' && secrets.APPLE_APP_SPECIFIC_PASSWORD || '' }}
          APPLE_TEAM_ID: ${{ runner.os == 'macOS' && secrets.APPLE_TEAM_ID || '' }}
          WIN_CSC_LINK: ${{ runner.os == 'Windows' && secrets.WINDOWS_CERTIFICATE || '' }}
          WIN_CSC_KEY_PASSWORD: ${{ runner.os == 'Windows' && secrets.WINDOWS_CERTIFICATE_PASSWORD || '' }}
        run: |
          # electron-builder takes an empty variable for the path of a certificate.
          [ -n "$CSC_LINK" ] || unset CSC_LINK CSC_KEY_PASSWORD
          [ -n "$WIN_CSC_LINK" ] || unset WIN_CSC_LINK WIN_CSC_KEY_PASSWORD
          npm run package -- --release

      - name: Install the deb and test it
        if: runner.os == 'Linux'
        run: |
          if [ -e /dev/kvm ]; then sudo chmod a+rw /dev/kvm; fi
          sudo apt-get update -q
          sudo apt-get install -qy ./release/*.deb
          guesthouse --version
          npm run test:slow -- smoke /opt/Guesthouse/guesthouse-app
      - name: Unpack the AppImage and test it
        if: runner.os == 'Linux'
        run: |
          # Chromium's sandbox needs namespaces here, since an AppImage has no setuid helper.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          cp release/*.AppImage "$RUNNER_TEMP/app"
          (cd "$RUNNER_TEMP" && ./app --appimage-extract >/dev/null)
          npm run test:slow -- smoke "$RUNNER_TEMP/squashfs-root/guesthouse-app"
      - name: Install QEMU, since a runner with Apple silicon cannot start a VM with Apple's framework
        if: runner.os == 'macOS' && runner.arch == 'ARM64'
        run: brew install qemu
      - name: Install the dmg and test it
        id: dmg
        if: runner.os == 'macOS'
        run: |
          hdiutil attach -nobrowse -readonly -mountpoint "$RUNNER_TEMP/dmg" release/*.dmg
          app=/Applications/Guesthouse.app
          ditto "$RUNNER_TEMP/dmg/Guesthouse.app" "$app"
          codesign --verify --deep --strict "$app"
          vfkit=$app/Contents/Resources/guesthouse/node_modules/node/bin/vfkit
          codesign --display --entitlements - "$vfkit" | grep com.apple.security.virtualization
          # On Apple silicon the smoke test passes on QEMU, so it would not notice a vfkit that cannot run.
          "$vfkit" --version
          npm run test:slow -- smoke "$app/Contents/MacOS/Guesthouse"
      - name: Show doctor, and whether vfkit booted the guest
        if: runner.os == 'macOS' && !cancelled() && steps.dmg.outcome != 'skipped'
        env:
          GUESTHOUSE_HOME: ${{ runner.temp }}/doctor/data
          GUESTHOUSE_CACHE: ${{ runner.temp }}/doctor/cache
          GUESTHOUSE_KEYCHAIN: "off"
        run: |
          guesthouse=/Applications/Guesthouse.app/Contents/Resources/guesthouse/bin/guesthouse
          trap '"$guesthouse" engine stop' EXIT
          "$guesthouse" doctor
          accelerator=$("$guesthouse" --json doctor | jq -r .accelerator)
          if [ "$accelerator" != vz ] && [ "$RUNNER_ARCH" = X64 ]; then
            echo "::error::vfkit booted no guest on the Intel runner, which can start a VM."
            exit 1
          elif [ "$accelerator" != vz ]; then
            echo "::warning::vfkit booted no guest on this runner. Tasks ran on QEMU ($accelerator)."
          fi
      - name: Run the installer and test it
        if: runner.os == 'Windows'
        shell: pwsh
        run: |
          $PSNativeCommandUseErrorActionPreference = $true
          choco install qemu --yes --no-progress
          Start-Process -Wait -FilePath (Get-Item release\*.exe).FullName -ArgumentList '/S'
          node scripts/bootstrap.mjs test-slow smoke "$env:LOCALAPPDATA\Programs\guesthouse\Guesthouse.exe"

      - uses: actions/upload-artifact@v6
        with:
          name: release-${{ matrix.runner }}
          path: release/Guesthouse-*
          compression-level: 0
          if-no-files-found: error

  publish:
    name: Checksums and the draft release
    needs: [checks, package]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: actions/setup-node@v6
        with: { node-version: 24, package-manager-cache: false }
      - uses: actions/download-artifact@v8
        with: { pattern: release-*, path: release, merge-multiple: true }
      - name: Refuse what is unfit, and write the checksums
        env:
          TAG: ${{ github.ref_type == 'tag' && github.ref_name || '' }}
        run: npm run package -- seal release "${TAG:-$(jq -r .version package.json)}"
      - if: github.event_name == 'push'
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes release/*
