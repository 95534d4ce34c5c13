"""How well a method ranks faults and how well it alarms, beside trivial controls and peers."""
