"""A/B streaming: two encodes of each segment, and a choice between them for each viewer."""
