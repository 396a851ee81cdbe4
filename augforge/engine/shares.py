"""How many rows a branch with `share` makes."""

from collections.abc import Mapping


def rows_for_shares(shares: Mapping[str, float], least: Mapping[str, int], others: int) -> dict[str, int]:
    """Each branch's rows, for it to be its share of all, and at least `least`. `others` are the other branches'."""
    total: float = others + sum(least[name] for name in shares)
    # Repeating one branch raises the total, which may lift another above its least.
    for _ in shares:
        repeated = {name: share for name, share in shares.items() if share * total > least[name]}
        total = (others + sum(least[name] for name in shares if name not in repeated)) / (1 - sum(repeated.values()))
    return {name: max(least[name], round(share * total)) for name, share in shares.items()}
