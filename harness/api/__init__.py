"""The Python API. What is public is named in `harness.__all__`."""
