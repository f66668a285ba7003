"""Each arm's cumulative incidence over time, with influence values."""
