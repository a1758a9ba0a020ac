"""Lists, dicts, sets and objects, and what goes through them."""
