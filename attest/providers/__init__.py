"""One package for each provider in the table. Each is a `Submitter`, and only these send or cancel jobs."""
