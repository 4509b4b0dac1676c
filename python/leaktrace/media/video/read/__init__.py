"""Finding a film in a leak, and reading its mark."""
