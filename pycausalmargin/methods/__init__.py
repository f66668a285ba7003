"""One module for each way of weighting or matching, and the registry of their names."""

from pycausalmargin.methods.aipw import AIPW
from pycausalmargin.methods.arb import ARB
from pycausalmargin.methods.bart import BART
from pycausalmargin.methods.base import Method
from pycausalmargin.methods.cbps import CBPS
from pycausalmargin.methods.cem import CEM
from pycausalmargin.methods.cfr import CFR
from pycausalmargin.methods.dcb import DCB
from pycausalmargin.methods.ebal import Ebal
from pycausalmargin.methods.energy import Energy
from pycausalmargin.methods.full import Full
from pycausalmargin.methods.gbm import GBM
from pycausalmargin.methods.given import Given
from pycausalmargin.methods.ipw import IPW
from pycausalmargin.methods.nearest import Nearest
from pycausalmargin.methods.optimal import Optimal
from pycausalmargin.methods.otci import OTCI
from pycausalmargin.methods.otw import OTW
from pycausalmargin.methods.regression import Regression
from pycausalmargin.methods.subclass import Subclass
from pycausalmargin.methods.svm import SVM
from pycausalmargin.methods.unadjusted import Unadjusted

METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (
        OTCI,
        Full,
        Nearest,
        Optimal,
        CEM,
        Subclass,
        GBM,
        IPW,
        AIPW,
        CBPS,
        Ebal,
        ARB,
        DCB,
        OTW,
        Energy,
        SVM,
        BART,
        CFR,
        Regression,
        Unadjusted,
        Given,
    )
}
