"""Function templates: their patterns, and the instances that are built from those."""
