"""Loaded programs: a Library, and the Module that shows it."""
