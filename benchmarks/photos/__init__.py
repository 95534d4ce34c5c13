"""How well and how fast photos are judged."""
