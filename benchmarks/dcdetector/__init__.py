"""DCdetector against its paper, and against its own plain form."""
