"""The shiftgauge command."""
