"""From a path on disk to tables."""
