"""Learning and checking a folder of machines in parallel. Workers compute; one process writes."""
