"""The commands `confevi` and `confevi-app`. Each imports heavy libraries only when it runs."""
