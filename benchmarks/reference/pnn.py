"""PNN: the O(N^3) full table that defines it, and an O(N^2) search to time against."""

import numpy as np


def cost_table(sums, weights, binary=False):
    """The cost of every merge (a, b) with a < b; infinity elsewhere and for weight 0."""
    wa, wb = weights[:, None], weights[None, :]
    with np.errstate(invalid="ignore", divide="ignore"):
        if binary:
            bits = 2 * sums > wa
            table = wa * wb * (bits[:, None] != bits).sum(axis=2) / (wa + wb)
        else:
            gaps = sums[:, None] * wb[..., None] - sums * wa[..., None]
            table = (gaps * gaps).sum(axis=2) / (wa * wb * (wa + wb))
    return np.where(np.triu(wa * wb > 0, 1), table, np.inf)


def full_search(rows, weights, binary=False):
    """Every merge and its cost, taking the first of equally cheap pairs."""
    weights = np.array(weights, float)
    sums, merges = rows * weights[:, None], []
    for _ in range(len(rows) - 1):
        table = cost_table(sums, weights, binary)
        a, b = np.unravel_index(table.argmin(), table.shape)
        merges.append((a, b, table[a, b]))
        sums[a] += sums[b]
        weights[a], weights[b] = weights[a] + weights[b], 0
    return merges


def pnn(rows, size, binary=False, weights=None):
    """The centroids. Each cluster remembers its cheapest partner, and seeks a new one lazily."""
    n = len(rows)
    weights = np.ones(n) if weights is None else np.array(weights, float)
    sums, centroids = rows * weights[:, None], rows.copy()
    norms, shares = np.einsum("ij,ij->i", rows, rows), (1 / weights).astype(rows.dtype)

    def costs(a):
        row = (norms + (norms[a] - 2 * (centroids @ centroids[a]))) / (shares + shares[a])
        row[a] = np.inf
        return row

    table = (norms + norms[:, None] - 2 * rows @ rows.T) / (shares + shares[:, None])
    np.fill_diagonal(table, np.inf)
    partner, best, stale = table.argmin(axis=1), table.min(axis=1), np.zeros(n, bool)
    for _ in range(n - size):
        while stale[a := best.argmin()]:
            row = costs(a)
            partner[a] = row.argmin()
            best[a], stale[a] = row[partner[a]], False
        b = partner[a]
        sums[a] += sums[b]
        weights[a], weights[b] = weights[a] + weights[b], 0
        centroids[a] = sums[a] / weights[a] > 0.5 if binary else sums[a] / weights[a]
        norms[a], shares[a] = centroids[a] @ centroids[a], 1 / weights[a]
        norms[b] = best[b] = np.inf
        stale |= (partner == a) | (partner == b)
        row = costs(a)
        closer = row < best
        partner[closer], best[closer], stale[closer] = a, row[closer], False
        partner[a] = row.argmin()
        best[a], stale[a] = row[partner[a]], False
    return sums[weights > 0] / weights[weights > 0, None]
