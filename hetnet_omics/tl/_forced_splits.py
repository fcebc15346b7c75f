"""Messages about groups that are forced splits or confounded with a batch."""

import logging

from anndata import AnnData

from .. import get
from .._consistency.checksums import has_consistent_labels
from .._schema.fit import has_fit, read_fit
from .._text.group_status import format_non_distinct_messages, select_non_distinct_groups

logger = logging.getLogger(__name__)


def find_forced_groups(adata: AnnData, groupby: str) -> dict[str, str]:
    """The groups in a fit's column that are not distinct, each with its confounder or an empty string."""
    if not (has_fit(adata, groupby) and has_consistent_labels(adata, read_fit(adata, groupby), groupby)):
        return {}
    return select_non_distinct_groups(get.groups(adata, key=groupby))


def log_forced_groups(adata: AnnData, groupby: str) -> None:
    """Log the groups that are not distinct, with the reason."""
    for message in format_non_distinct_messages(find_forced_groups(adata, groupby)).values():
        logger.info("%s", message)
