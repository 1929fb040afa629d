"""A loaded library, and what the extension asks of Python. Nothing here builds."""
