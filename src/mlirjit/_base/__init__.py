"""What every other layer may use: options, sources, and the markers that user code calls."""
