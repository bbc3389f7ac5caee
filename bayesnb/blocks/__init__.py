"""One family fitted to its columns, and what is known of its parameters."""
