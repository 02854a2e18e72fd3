"""The explorer: live views of a surrogate, in a browser, a notebook or a figure."""
