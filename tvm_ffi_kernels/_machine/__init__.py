"""What this machine has: CPU features, GPUs, and room for compilers."""
