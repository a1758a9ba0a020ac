"""Code that outlives a process: executables, backends, the disk cache, and exports for C."""
