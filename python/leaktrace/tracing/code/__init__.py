"""Tardos codes: their biases and codewords, derived from a key or imported."""
