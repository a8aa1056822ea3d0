"""What an image file holds, and how to rewrite it."""
