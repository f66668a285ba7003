"""The records that pass between stages, with errors and option checks."""
