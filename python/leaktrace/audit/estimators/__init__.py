"""Ways to estimate secret carriers from marked signals.

`classic` has the estimators of Pérez-Freire and Pérez-González, "Spread Spectrum Watermarking
Security" (section VI), and `costs` has their cost functions. Equation numbers here are theirs.
`maximum_likelihood` fits the carriers under one of two models of the hosts, `white_hosts` or
`student_hosts`. `whitened` is for strongly correlated hosts. `methods` gives them all their names
and one signature, and `held_out` tests what they return.
"""
