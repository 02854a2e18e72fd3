def write_runs(runs, path):
    """One NetCDF file, with the parameters as coordinates."""
    runs.fields.assign_coords({name: ("run", values.to_numpy()) for name, values in runs.parameters.items()}).to_netcdf(
        path
    )
    return path
