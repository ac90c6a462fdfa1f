"""`derive`: from any declaration to its derivation, its fits and its evidence."""
