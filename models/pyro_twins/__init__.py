"""The same processes, declared in Pyro."""
