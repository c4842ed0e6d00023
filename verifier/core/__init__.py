"""From bytes to authenticated evidence, and from findings to a decision. Nothing here does I/O."""
