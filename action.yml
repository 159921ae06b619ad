name: reprove
description: Reruns the base's checks on a pull request in a measured sandbox, and fails on anything but supported.
inputs:
  workspace:
    description: The folder of the checkout, which must have the base. Check out with fetch-depth 0.
    default: "."
  command:
    description: A command to verify besides the base's reprove.toml.
    default: ""
  policy:
    description: The policy's name.
    default: ""
  sign-key:
    description: The path of a private key that signs the bundle. A daemon signs with its own.
    default: ""
  artifact:
    description: The name of the artifact that gets the summary, JUnit, SARIF, page and bundle.
    default: reprove
outputs:
  verdict:
    description: supported, unsupported, inconclusive, invalid or UNSUPPORTED_ENVIRONMENT.
    value: ${{ steps.verify.outputs.verdict }}
  folder:
    description: Holds summary.md, junit.xml, results.sarif, report.html and bundle.json.
    value: ${{ steps.verify.outputs.folder }}
runs:
  using: composite
  steps:
    - name: Install reprove, unless the runner has it
      shell: bash
      run: |
        command -v reprove && exit
        # Not in the checkout, whose toolchain file and cargo configuration could run anything.
        cd "$GITHUB_ACTION_PATH"
        cargo install --locked --path . --root "$RUNNER_TEMP/reprove"
        echo "$RUNNER_TEMP/reprove/bin" >> "$GITHUB_PATH"
    - name: Install micromamba, for a project that has its own toolchain or services
      shell: bash
      run: |
        command -v micromamba && exit
        command -v conda || exit 0
        cd "$RUNNER_TEMP"
        conda create --quiet --yes --prefix "$PWD/micromamba" --override-channels --channel conda-forge micromamba
        echo "$PWD/micromamba/bin" >> "$GITHUB_PATH"
    - name: Verify
      id: verify
      shell: bash
      env:
        WORKSPACE: ${{ inputs.workspace }}
        COMMAND: ${{ inputs.command }}
        POLICY: ${{ inputs.policy }}
        SIGN_KEY: ${{ inputs.sign-key }}
      run: |
        folder=$(mktemp -d "$RUNNER_TEMP/reprove-XXXXXX")
        echo "folder=$folder" >> "$GITHUB_OUTPUT"
        # A test's name must not pass for a workflow command.
        token=$(cat /proc/sys/kernel/random/uuid)
        echo "::stop-commands::$token"
        trap 'echo "::$token::"' EXIT
        reprove ci "--workspace=$WORKSPACE" "--output-dir=$folder" ${COMMAND:+"--command=$COMMAND"} \
          ${POLICY:+"--policy=$POLICY"} ${SIGN_KEY:+"--sign-key=$SIGN_KEY"} 2>&1
    - name: Keep the evidence
      if: always() && steps.verify.outputs.folder != ''
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.verify.outputs.folder }}
    - name: Require a supported verdict
      if: always()
      shell: bash
      env:
        OUTCOME: ${{ steps.verify.outcome }}
        VERDICT: ${{ steps.verify.outputs.verdict }}
      run: |
        if [ "$OUTCOME" != success ] || [ "$VERDICT" != supported ]; then
          echo "::error::reprove's verdict is ${VERDICT:-missing}, and its step ended as ${OUTCOME:-skipped}."
          exit 1
        fi
