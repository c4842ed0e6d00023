"""The stored forms of evidence: records, envelopes, links and arrays."""
