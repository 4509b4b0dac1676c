"""Batched conjugate gradient over sets of orthonormal directions."""

from .conjugate_gradient import Solution, minimize
from .manifolds import Grassmann, Stiefel, orthonormal, random_points
from .problems import Cost, PointProblem, ProjectionProblem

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
