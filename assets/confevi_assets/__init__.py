"""Bundled models, solver templates and recipes."""
