invariants:
  isolation-is-proved-first:
    title: Isolation is proved before any command starts
    assert:
      precedes:
        first: {type: isolation_measured, where: {held: true}}
        second: {type: command_started}
  every-command-is-isolated:
    title: Each command has a sandbox of its own that was proved
    assert:
      every:
        match: {type: command_started}
        where: {isolated: true}
  no-command-after-a-refusal:
    title: No command follows a refusal
    assert:
      never: {type: command_started, after: {type: refused}}
  a-verdict-is-given:
    title: The trace reaches its verdict
    assert:
      eventually: {type: verification_finished}
