"""The public checks: a user's code against what the program implies."""
