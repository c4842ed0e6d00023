"""Fetching a provider's own record of a job. Only this package uses the network, and it only reads."""
