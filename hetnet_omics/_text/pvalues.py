"""P-values as figures and pages print them."""


def format_pvalue(pvalue: float, symbol: str = "p") -> str:
    """As in ``p = 0.012``, ``p = 3.1e-08`` or ``p < 1e-300``."""
    if pvalue < 1e-300:
        return f"{symbol} < 1e-300"
    return f"{symbol} = {pvalue:.1e}" if pvalue < 1e-3 else f"{symbol} = {pvalue:#.2g}"
