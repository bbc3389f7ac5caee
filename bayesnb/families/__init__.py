"""One file for each likelihood: its PyMC model beside its closed forms."""
