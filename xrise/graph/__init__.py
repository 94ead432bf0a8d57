"""The parts of the Dask graph: layers, streaming, and the work of one task."""
