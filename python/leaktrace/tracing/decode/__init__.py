"""From soft symbols to the users who are accused, each with a bound.

`decoding` is the entry point, and runs these steps:

1. `pooling` leaves one set of soft symbols for each distinct code.
2. The native decoder searches for suspects, and bounds each one by leave-one-out tests. The
   explanation is in src/decoder/src/accusation.rs, and the proof in docs/guarantee.md.
3. `windows` adds single-user tests on parts of a leak that lasts, which arrives as `pieces`.
4. `conclusion` names the suspects whose bound is low enough. If there are none, it takes the
   reason from `presence` and `reasons`.

Only steps 2 and 3 give bounds. `posterior` is a separate decoder, that of the MCMC paper.
"""
