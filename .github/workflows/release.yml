name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-22.04, platform: linux-x86_64 }
          - { runner: ubuntu-22.04-arm, platform: linux-aarch64 }
          - { runner: macos-latest, platform: macos-aarch64 }
          - { runner: windows-latest, platform: windows-x86_64 }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable && rustup default stable
      - run: cargo install --locked --path . --root dist
      - run: dist/bin/toolscout search "will it rain tomorrow?" --catalog datasets/demo/catalog.jsonl | grep weather
      - run: |
          cp README.md LICENSE-MIT LICENSE-APACHE dist/bin
          tar -czf toolscout-${{ matrix.platform }}.tar.gz -C dist/bin .
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: toolscout-*.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum toolscout-*.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes toolscout-*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
