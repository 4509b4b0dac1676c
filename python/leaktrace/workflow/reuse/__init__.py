"""The checks for a marked copy inside a later original. docs/reused-copies.md gives the method."""
