# Include this from .gitlab-ci.yml. The runner needs `reprove` on its PATH, and Docker or REPROVE_SOCKET.
reprove:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  allow_failure: false
  # The project's own before_script would run the change outside the sandbox.
  inherit:
    default: false
  variables:
    GIT_DEPTH: "0"
    GIT_SUBMODULE_STRATEGY: recursive
  script:
    - rm -rf reprove-out
    - git fetch --no-tags origin "+refs/heads/${CI_MERGE_REQUEST_TARGET_BRANCH_NAME}:refs/reprove/target"
    - reprove ci --output-dir reprove-out
  artifacts:
    when: always
    paths:
      - reprove-out/
    reports:
      junit: reprove-out/junit.xml
