"""Ways to estimate secret carriers from marked signals."""
