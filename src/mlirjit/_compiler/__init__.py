"""From a source to an object and its interface, through a backend and the cache."""
