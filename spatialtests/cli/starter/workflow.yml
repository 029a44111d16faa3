# Gates a model on thresholds.toml, against the baseline in __snapshots__. Commit both.
#
# Set these under Settings > Secrets and variables > Actions > Variables:
#   SPATIALTESTS_SOURCE  where pip finds spatialtests: a folder on the runner, or git+URL@COMMIT
#   SPATIALTESTS_MODEL   the model to gate on a push: a folder on the runner, or a hub id
name: spatialtests

# Not on pull requests: one from a fork would run its own code on your GPU machine.
on:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      model:
        description: The model to gate
        required: true

permissions:
  contents: read

jobs:
  gate:
    # A machine with GPUs. Its home folder keeps the data and the reply cache from run to run.
    runs-on: self-hosted
    env:
      SOURCE: ${{ vars.SPATIALTESTS_SOURCE }}
      MODEL: ${{ inputs.model || vars.SPATIALTESTS_MODEL }}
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
