"""The illustrated report: one file that needs nothing else."""
