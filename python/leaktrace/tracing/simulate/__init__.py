"""Trials of decoders on simulated leaks."""
