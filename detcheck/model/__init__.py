"""Tables, findings and results. Imports nothing else of ours."""
