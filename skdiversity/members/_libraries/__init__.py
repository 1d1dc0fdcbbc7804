"""All that the package knows about other libraries' ensembles and wrappers."""
