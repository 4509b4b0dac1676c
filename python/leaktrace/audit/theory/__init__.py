"""The security paper's formulas, for white Gaussian hosts of variance 1. Information is in nats.

Every argument may be an array; arrays broadcast.
"""

from .accuracy import (
    correlation_bound,
    direction_equivocation,
    error_bound,
    mmse_correlation,
    pca_correlation,
)
from .blind import blind_leakage_bounds, fair_user_rate, loss_bound, tradeoff
from .known_messages import (
    equivocation,
    iss_equivocation_bound,
    iss_leakage_bound,
    leakage,
    posterior,
)
from .surfaces import (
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
