"""The security paper's formulas, for white Gaussian hosts of variance 1. Information is in nats.

Every argument may be an array; arrays broadcast.
"""

from leaktrace.audit.theory.accuracy import (
    correlation_bound,
    direction_equivocation,
    error_bound,
    mmse_correlation,
    pca_correlation,
)
from leaktrace.audit.theory.blind import blind_leakage_bounds, fair_user_rate, loss_bound, tradeoff
from leaktrace.audit.theory.known_messages import (
    equivocation,
    iss_equivocation_bound,
    iss_leakage_bound,
    leakage,
    posterior,
)
from leaktrace.audit.theory.surfaces import (
    blind_ica_cost,
    cm_cost,
    cm_dwr_limit,
    informed_ica_cost,
    pca_dwr_limit,
    projected_variance,
)

__all__ = [
    "blind_ica_cost",
    "blind_leakage_bounds",
    "cm_cost",
    "cm_dwr_limit",
    "correlation_bound",
    "direction_equivocation",
    "equivocation",
    "error_bound",
    "fair_user_rate",
    "informed_ica_cost",
    "iss_equivocation_bound",
    "iss_leakage_bound",
    "leakage",
    "loss_bound",
    "mmse_correlation",
    "pca_correlation",
    "pca_dwr_limit",
    "posterior",
    "projected_variance",
    "tradeoff",
]
