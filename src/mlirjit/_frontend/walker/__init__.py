"""Walking a function's syntax tree."""
