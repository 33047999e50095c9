"""Rows in time order: the online detector, and change points."""
