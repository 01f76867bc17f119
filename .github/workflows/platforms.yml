# Runs the tests on the machines that .ci/run can only emulate or build for.
name: platforms
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {runner: ubuntu-24.04, isa: avx2}
          - {runner: ubuntu-24.04-arm, isa: neonbf16}
          - {runner: macos-15, isa: neonfhm}
          - {runner: macos-15-intel, isa: avx2}
          - {runner: windows-2025, isa: avx2}
          - {runner: windows-11-arm, isa: neondot}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    env:
      CGO_ENABLED: "0"
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      # Naming the instruction set makes this fail if kiln would quietly use a slower one.
      - run: go run ./cmd/kiln conformance -quick -targets ${{ matrix.isa }}
      # Without CI, the tests that need GNU as or llvm-mca skip themselves.
      - run: CI='' go test -timeout 30m ./...
