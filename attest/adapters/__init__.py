"""The ways to run a job. Each row of `table.ADAPTERS` names one, and the module here that signs its jobs."""
