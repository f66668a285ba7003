"""`load`, and the ``save`` method of every result."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from pycausalmargin.core.options import check_columns


class Saveable:
    """A result that can be written to a file."""

    def save(self, path: str | PathLike[str], *, columns: str | Sequence[str] = ()) -> Path:
        """Write the result to a file that `load` opens, in Python or in R. See docs/saving.md.

        Of the data, the file holds only the columns that the analysis used, and any further ``columns``, such as
        the outcomes that a design will be given later.
        """
        from pycausalmargin.results.records import file_record
        from pycausalmargin.storage.archive import write

        file = Path(path).expanduser()
        write(file_record(self, check_columns("columns", columns)), file)
        return file

    def __getstate__(self) -> dict[str, Any]:
        from pycausalmargin.results.records import pickled_state

        return pickled_state(self)


def load(path: str | PathLike[str]) -> Any:
    """Open a result that ``save`` wrote. Nothing is refitted, and the file cannot run code.

    Returns
    -------
    Fit, Design, PooledFit or SubgroupFits
        Whichever was saved.
    """
    import pycausalmargin.results.records  # noqa: F401  (fills the table of kinds)
    from pycausalmargin.storage.archive import read

    return read(Path(path).expanduser())
