"""The release that this is. The build reads it here too."""

__version__ = "0.2.0"
