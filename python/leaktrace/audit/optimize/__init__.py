"""Batched conjugate gradient over sets of orthonormal directions."""

from leaktrace.audit.optimize.conjugate_gradient import Solution, minimize
from leaktrace.audit.optimize.manifolds import Grassmann, Stiefel, orthonormal, random_points
from leaktrace.audit.optimize.problems import Cost, PointProblem, ProjectionProblem

__all__ = [
    "Cost",
    "Grassmann",
    "PointProblem",
    "ProjectionProblem",
    "Solution",
    "Stiefel",
    "minimize",
    "orthonormal",
    "random_points",
]
