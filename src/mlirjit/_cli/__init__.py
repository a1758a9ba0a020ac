"""The commands. Their flags are public; these modules are not."""
