"""What the solver minimises: a cost of some linear image of the point."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from leaktrace.audit.observations import Array, Observations

Cost = Callable[[Array], tuple[Array, Array]]
"""Maps an array of batch x K x m to one value a member of the batch, and its derivative.

It may have a method `best_angle(start, direction)`, which for K = 1 gives the angle θ that
minimises the cost of cos θ * start + sin θ * direction. That replaces the line search.
"""


class Problem(Protocol):
    @property
    def cost(self) -> Cost: ...

    def forward(self, points: Array, /) -> Array:
        """The linear image that the cost sees."""

    def backward(self, derivative: Array, /) -> Array:
        """The adjoint of `forward`."""


@dataclass(frozen=True)
class ProjectionProblem:
    """A cost of the observations' projections, batch x K x observations.

    An iteration reads the observations twice, however many starts and trial steps it has.
    """

    observations: Observations
    cost: Cost

    def forward(self, points: Array, /) -> Array:
        return self.observations.project(points)

    def backward(self, derivative: Array, /) -> Array:
        return self.observations.combine(derivative)


@dataclass(frozen=True)
class PointProblem:
    """A cost of the points themselves, batch x K x dimension."""

    cost: Cost

    def forward(self, points: Array, /) -> Array:
        return points

    def backward(self, derivative: Array, /) -> Array:
        return derivative
