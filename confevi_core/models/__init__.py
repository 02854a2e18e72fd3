"""Models that map a design to evidence. They work on standardised, flattened fields and unit-box designs."""
