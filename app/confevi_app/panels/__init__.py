"""The page: one Panel viewer for each region of the screen."""
