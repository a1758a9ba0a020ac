"""Binding the names that a program needs to addresses."""
