"""Samples: the user's rows, checked, behind a handle that says what can be done with them."""
