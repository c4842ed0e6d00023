"""`run.conclude`: tying a reported number to the jobs that it follows from."""
