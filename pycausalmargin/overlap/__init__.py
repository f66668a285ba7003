"""One module for each rule that selects the rows where the arms overlap, and the registry of their names."""

from pycausalmargin.overlap.base import Overlap
from pycausalmargin.overlap.crump import Crump
from pycausalmargin.overlap.margin import Margin
from pycausalmargin.overlap.tree import Tree

RULES: dict[str, type[Overlap]] = {rule.name: rule for rule in (Margin, Crump, Tree)}
