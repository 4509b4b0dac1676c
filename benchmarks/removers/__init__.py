"""Ways to take a mark off one copy, without the key or the original. See docs/removal.md.

A remover is a function from a copy to an estimate of its mark. The leak is the copy less that
estimate times a gain, and `search` finds the least gain at which the leaker escapes.
"""
