"""Plumbing for files: durable writes, locks, tables and arrays."""
