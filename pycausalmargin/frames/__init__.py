"""From formulas and data frames to a study, and back."""
