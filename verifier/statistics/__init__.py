"""Statistical tests on plain arrays. They know nothing of runs."""
