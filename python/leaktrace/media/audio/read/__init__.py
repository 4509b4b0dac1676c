"""Finding a recording in a leak, and reading its mark."""
