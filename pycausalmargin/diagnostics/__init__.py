"""Balance and overlap diagnostics."""
