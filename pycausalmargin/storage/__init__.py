"""Results as records of plain data, and the file that holds one. docs/saving.md describes the format."""
