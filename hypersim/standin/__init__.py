"""The example room, its scanner and its robot."""
