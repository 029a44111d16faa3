# Gates a model on thresholds.toml, against the baseline in __snapshots__. Commit both.
#
# Set these under Settings > Secrets and variables > Actions > Variables:
#   SPATIALTESTS_SOURCE  where pip finds spatialtests: a folder on the runner, or git+URL@COMMIT
#   SPATIALTESTS_MODEL   the model to gate: a folder on the runner, or a hub id
name: spatialtests

on:
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      model:
        description: The model to gate in full
        required: true

permissions:
  contents: read

env:
  SOURCE: ${{ vars.SPATIALTESTS_SOURCE }}
  MODEL: ${{ inputs.model || vars.SPATIALTESTS_MODEL }}

jobs:
  smoke:
    # Not for forks, whose code would run on your GPU machine. A fork can edit this line, so in a public repository
    # also require approval for the workflows of all outside contributors.
    if: github.event.pull_request.head.repo.full_name == github.repository
    # A machine with GPUs. Its home folder keeps the data and the reply cache from run to run.
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install
        run: python -m pip install "${SOURCE:?set the variable SPATIALTESTS_SOURCE}"
      - name: Fetch the data
        run: spatialtests fetch --tier=smoke
      - name: Gate
        run: pytest --spatial-model="${MODEL:?set the variable SPATIALTESTS_MODEL}" --spatial-tier=smoke -n auto --junitxml=spatialtests-report/junit.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: spatialtests-report
          path: spatialtests-report

  nightly:
    if: github.event_name != 'pull_request'
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install
        run: python -m pip install "${SOURCE:?set the variable SPATIALTESTS_SOURCE}"
      - name: Fetch the data
        run: spatialtests fetch
      - name: Gate
        run: pytest --spatial-model="${MODEL:?set the variable SPATIALTESTS_MODEL}" -n auto --junitxml=spatialtests-report/junit.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: spatialtests-report
          path: spatialtests-report
