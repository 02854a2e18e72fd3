"""Simulators: one protocol, the built-in plume problems, external programs, and running many designs."""
