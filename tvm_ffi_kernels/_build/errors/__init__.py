"""From what a compiler said to the error or the warning that the user sees."""
