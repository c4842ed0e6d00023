"""Statistical tests on plain arrays. They know nothing of runs.

Shot noise has three: a kernel's counts against its entries or honest repeats (`kernel_counts`), a job's results
against a simulation (`known_outcomes`), and two jobs against each other (`two_samples`).
"""
