# Copy this to .github/workflows/release-gate.yml. It expects gate.toml in evals/, and a copy of Microcosm in
# vendor/microcosm/, such as a submodule at a commit that you have read.
name: Release gate

on: pull_request

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install ./vendor/microcosm
      - name: Decide release
        run: >-
          microcosm gate evals --junit microcosm-out/junit.xml --csv microcosm-out/grades.csv
          --markdown >> "$GITHUB_STEP_SUMMARY"
      # A blocked review has records too. Never upload .microcosm/, which holds transcripts.
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: release-records
          path: microcosm-out/
