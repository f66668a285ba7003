"""Reading the sampling design from the columns that name clusters and survey strata."""

import numpy as np

from pycausalmargin.core.arrays import Index, cross
from pycausalmargin.core.errors import DataError, listing
from pycausalmargin.core.sampling import SamplingDesign
from pycausalmargin.frames.source import Source
from pycausalmargin.frames.values import as_groups


def read_sampling_design(source: Source, cluster: str | None, strata: str | None, rows: Index) -> SamplingDesign:
    """The design of the complete ``rows``. A unit whose rows are all incomplete still counts in its stratum.

    Clusters are nested in strata, so their labels may start again in each.
    """
    clusters = as_groups(source.column(cluster), cluster).codes if cluster else None
    if strata is None:
        return SamplingDesign(len(rows), None if clusters is None else clusters[rows])
    factor = as_groups(source.column(strata), strata)
    units = np.arange(len(factor.codes)) if clusters is None else cross(factor.codes + 1, clusters + 1)
    is_known = ~factor.missing if clusters is None else ~factor.missing & (clusters >= 0)
    examples = np.unique(units[is_known], return_index=True)[1]
    sizes = np.bincount(factor.codes[is_known][examples], minlength=len(factor.levels))
    if lonely := [factor.levels[at] for at in np.unique(factor.codes[rows]) if sizes[at] == 1]:
        unit = f"one cluster of {cluster}" if cluster else "one row"
        raise DataError(
            f"There is only {unit} where {strata} is {listing(lonely)}, and a stratum's variance needs at least two. "
            "Merge each such stratum with a similar one."
        )
    return SamplingDesign(
        len(rows), None if clusters is None else units[rows], factor.codes[rows], np.maximum(sizes, 2)
    )
