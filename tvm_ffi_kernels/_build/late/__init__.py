"""What is particular to a template instance that is built after its module."""
