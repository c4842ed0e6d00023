"""Many runs at once: finding them, verifying them in parallel, and telling a CI system."""
