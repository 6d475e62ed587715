"""The adapted classifier and the run folder that holds it."""
