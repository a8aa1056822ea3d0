"""From findings to edited files."""
