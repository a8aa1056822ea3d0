"""The functions that `import detcheck` offers. They print nothing and never exit."""
