"""The methods that Li, Zhang and Ma compare with, in our own implementations. Arrays in, arrays out."""

from ._graphical_lasso import graphical_lasso
from ._methods import Alternatives, Grouping

__all__ = ["Alternatives", "Grouping", "graphical_lasso"]
