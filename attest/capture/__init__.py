"""Runs that sign every job of a script or a notebook, with no object wrapped."""
