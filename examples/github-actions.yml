# Copy this to .github/workflows/release-gate.yml, and ci/gate.toml to evals/gate.toml. That file names the benchmarks,
# their bars and the baseline. The workflow expects a copy of Microcosm in vendor/microcosm/, such as a submodule at a
# commit that you have read, and each model's logs in evals/logs/NAME/: the baseline's are in evals/logs/production/.
name: Release gate

on: pull_request

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          submodules: true
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install ./vendor/microcosm
      # If the logs are not in the repository, fetch them or run the evaluations here.
      # The job fails if any benchmark rejects the candidate, or lacks the evidence to release it.
      - name: Decide release on every benchmark, against the baseline
        run: >-
          microcosm gate evals --junit microcosm-out/junit.xml --csv microcosm-out/grades.csv
          --markdown >> "$GITHUB_STEP_SUMMARY"
      # A blocked review has records too. Never upload the logs or .microcosm/, which hold transcripts.
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: release-records
          path: microcosm-out/
