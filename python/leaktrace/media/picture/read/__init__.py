"""Finding a picture in a leak, and reading its mark."""
