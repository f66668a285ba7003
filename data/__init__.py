"""The public data sets. SOURCES.md gives their credits and licences."""
