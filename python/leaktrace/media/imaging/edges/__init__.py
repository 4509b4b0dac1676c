"""A mark in the positions of edges, on arrays of pixels. docs/graphics.md gives the method."""
