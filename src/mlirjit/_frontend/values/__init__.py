"""What an expression can be while it is compiled, and how two such values join."""
