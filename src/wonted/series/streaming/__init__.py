"""The parts of a stream: reading pushed rows, holding them, and announcing their incidents."""
