"""Label stores as evidence: salted commitments, their openings, and what is measured against them."""
