"""Marking and tracing, which join the vault, the media and the decoder."""
