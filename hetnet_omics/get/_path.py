"""The fusion path."""

import pandas as pd
from anndata import AnnData

from .._schema.fit import read_fit
from .._schema.keys import DEFAULT_KEY


def path(adata: AnnData, *, key: str = DEFAULT_KEY) -> pd.DataFrame:
    """The fits with fewer and fewer groups, as the fusion penalty grows.

    The paper's model, and any fit with ``lambda_fusion``, was chosen among these rows. A default fit takes
    its groups from :func:`splits`. Its path starts there and merges two groups at a time, to show what each
    merge would lose; its criterion chooses nothing. Known groups have one row.

    Parameters
    ----------
    adata
        A fitted AnnData, or a model from :func:`hetnet_omics.io.read_model`.
    key
        Where the fit is stored.

    Returns
    -------
    One row for each number of groups, with ``n_groups``, ``lambda_fusion``,
    ``log_likelihood``, ``objective``, ``n_parameters``, ``n_edges``, ``n_regulations``, ``n_factors``,
    ``smallest_group``, ``criterion`` (lower is better) and ``selected``. It is empty for a method that has no
    path.

    Examples
    --------
    >>> ho.get.path(adata).query("selected")
    """
    table = read_fit(adata, key).path
    if table.empty:
        columns = {"n_groups": int, "lambda_fusion": float, "criterion": float, "selected": bool}
        return pd.DataFrame(columns=list(columns)).astype(columns)
    return table.reset_index(drop=True)
