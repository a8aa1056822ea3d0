"""detcheck."""
