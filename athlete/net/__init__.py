"""HTTP clients, and the rules on which addresses may be reached."""
