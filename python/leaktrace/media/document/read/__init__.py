"""Finding the pages that a leak shows, and reading their marks."""
