"""Programs from other frameworks, as text."""
