"""Where built files are kept, and how they are known to be up to date."""
