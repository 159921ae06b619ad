# Set the variables REPROVE_REPOSITORY (owner/name) and REPROVE_REF (a commit id) to the copy of reprove that you trust.
# Make this job a required check. It has no condition and no path filter, since a skipped job counts as passed.
name: reprove
"on":
  pull_request:
  merge_group:
permissions:
  contents: read
jobs:
  reprove:
    runs-on: ${{ vars.REPROVE_RUNNER || 'ubuntu-latest' }}
    timeout-minutes: 60
    steps:
      # Without these, the checkout below would take the action from the pull request itself.
      - name: Require a source for reprove
        env:
          REPOSITORY: ${{ vars.REPROVE_REPOSITORY }}
          REF: ${{ vars.REPROVE_REF }}
        run: |
          if [ -z "$REPOSITORY" ] || [ -z "$REF" ]; then
            echo "::error::Set the repository variables REPROVE_REPOSITORY and REPROVE_REF."
            exit 1
          fi
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.REPROVE_REPOSITORY }}
          ref: ${{ vars.REPROVE_REF }}
          path: reprove
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          path: project
          fetch-depth: 0
          submodules: recursive
          lfs: true
          persist-credentials: false
      - uses: ./reprove
        with:
          workspace: project
