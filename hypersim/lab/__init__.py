"""The Python API: a project as a script or a notebook sees it."""
