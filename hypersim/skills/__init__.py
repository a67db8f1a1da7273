"""Skills, one to a file, and the predicates that success tests are made of. `table.py` lists both."""
