"""Where two samples differ, and which rows stand for one: regions, fidelity and prototypes."""
