"""From a `BuildSpec` to a library on disk; `library.obtain` is the way in.

A cached load imports only these, and starts no process:

    flags, arch, spec    what the user asked for
    hardware, toolchain  what this machine has
    inputs, request      what identifies a binary
    locks, cache         where binaries are kept
    library              the look-up

A miss goes on to:

    toolkit, nvcc_quoting, commands
                         what to run
    unit_text, guess     what to compile
    jobs, ninja          running it
    dependencies         what the compiler read
    hints, diagnostics   what the compiler said
    prune, workspace     the cache's upkeep, and a build's private folder
    pipeline             the steps in order
    builder              waiting for another builder, and starting again after an edit
"""
