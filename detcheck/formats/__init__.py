"""One package per label format."""
