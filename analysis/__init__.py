"""What is made of a fit."""
