"""`make mutants`: plant faults in copies of libedlab, and count those that the lab catches."""
