"""The compilers, and what they report."""
