"""Other symmetry methods. Each module is a `kind` of method, and names its class `METHOD`."""
