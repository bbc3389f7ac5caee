"""How results and progress are shown, in a terminal or a notebook."""
