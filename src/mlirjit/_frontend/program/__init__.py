"""Calls between functions, derivatives, and the module that holds them all."""
