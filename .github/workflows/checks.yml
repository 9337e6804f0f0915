# Runs .ci/run on each push to a branch and on each pull request. A tag runs it through the release workflow.
name: Checks

on:
  push:
    branches: ["**"]
  pull_request:
  workflow_call:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  checks:
    name: Tests, linters and type checkers
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    # The tests run as root on Debian, because the image's recipe needs Debian's current keys. The container is privileged
    # so that they can create namespaces and mount disks, and has an init because they check that no process is left.
    # It has the host's cgroups, since the tests' own Podman and Docker could not set limits below a cgroup with processes.
    container:
      image: node:24-bookworm
      options: --privileged --cgroupns host --init --shm-size 2g
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - name: Let root use the checkout, which belongs to the runner's account
        run: git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - name: Allow user namespaces, which a fence needs in the tests that drop root
        run: echo 0 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
      - run: .ci/run
      - uses: actions/upload-artifact@v6
        if: failure()
        with:
          name: test-results
          path: test-results
          if-no-files-found: ignore
