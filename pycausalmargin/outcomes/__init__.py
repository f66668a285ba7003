"""From weights and an outcome to an effect with its influence values."""
