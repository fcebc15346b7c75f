"""The inverses that one run of EM leaves to the next."""

import numpy as np

from .network import Networks
from .sparse import SparseStack


class InverseCache:
    """The last Θₗ⁻¹ and log det Θₗ. Only runs of EM that follow each other may share a cache."""

    def __init__(self) -> None:
        self._entry: tuple[SparseStack, np.ndarray, np.ndarray] | None = None

    def store(self, stack: SparseStack, networks: Networks) -> None:
        """Keep the inverses of ``networks``, which is the dense form of ``stack``."""
        self._entry = stack, networks.covariances, networks.log_determinants

    def take_networks(self, stack: SparseStack, dtype: type) -> Networks:
        """The dense form of ``stack``, inverted unless all its matrices are cached. Clears the cache."""
        entry = self._entry
        self._entry = None
        if entry is not None and entry[0].columns is stack.columns:
            cached, covariances, log_determinants = entry
            is_equal = (stack.values[:, None] == cached.values).all(axis=2)
            if is_equal.any(axis=1).all():
                groups = is_equal.argmax(axis=1)
                return Networks(
                    stack.to_dense(), stack.dense_backbone(), covariances[groups], log_determinants[groups]
                )
        return Networks.from_stack(stack, dtype)
