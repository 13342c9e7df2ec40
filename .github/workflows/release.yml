name: Release

# A tag such as v1.2.3 drafts a release with the wheels and the command. A manual run only builds them.
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUST_VERSION: "1.100"

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # Each target is built on its own kind of runner, so that the job can run what it built.
        include:
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-latest, target: aarch64-apple-darwin }
          - { runner: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install Rust
        run: |
          rustup toolchain install "$RUST_VERSION" --profile minimal
          rustup override set "$RUST_VERSION"
      - name: Build and run the command
        env:
          ARCHIVE_NAME: gtd-${{ matrix.target }}
        run: |
          cargo install --locked --path xtask --root "staging/$ARCHIVE_NAME" --no-track
          "staging/$ARCHIVE_NAME/bin/gtd" verify random-walk --algorithm gtd2
          cp LICENSE-APACHE LICENSE-MIT "staging/$ARCHIVE_NAME"
          mkdir dist
          tar -czf "dist/$ARCHIVE_NAME.tar.gz" -C staging "$ARCHIVE_NAME"
      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          rust-toolchain: ${{ env.RUST_VERSION }}
          manylinux: "2_28"
          args: --release --locked --manifest-path python/Cargo.toml --out dist
      - name: Install and run the wheel
        run: |
          python -m pip install dist/*.whl
          python -c 'import gtd; assert gtd.fit(gtd.sample("random-walk", episodes=1000), gamma=0.9).interval is not None'
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          path: dist
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --title "$GITHUB_REF_NAME" dist/*
