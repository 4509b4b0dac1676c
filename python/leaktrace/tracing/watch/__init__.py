"""Tracing a live leak symbol by symbol, under one bound for all looks."""
