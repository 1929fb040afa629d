"""Works out, from what a compiler or linker reported, which inputs shaped its output."""
