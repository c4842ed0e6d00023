"""Reading what an auditor names: runs, archives, keys, policies and evidence of their own."""
