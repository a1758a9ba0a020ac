"""The one gate for arguments: arrays, elements and signatures."""
