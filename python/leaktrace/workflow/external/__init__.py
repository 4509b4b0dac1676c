"""Codewords for other people's embedders, and verdicts on symbols from their detectors."""
