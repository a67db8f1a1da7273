"""Tables, figures and the lineage audit."""
