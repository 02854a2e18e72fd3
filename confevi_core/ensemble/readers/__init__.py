"""One module for each file format. Each gives the contents of a file as a lazy xarray Dataset."""
