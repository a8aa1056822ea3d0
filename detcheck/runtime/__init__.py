"""Reading files within limits, worker pools and the cache."""
