"""PyTorch's graphs, as StableHLO and linalg. Importing this package imports PyTorch."""
