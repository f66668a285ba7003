"""Treatments that change over time: marginal structural models, and the effects of strategies."""
