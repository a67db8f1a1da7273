"""The scripted demonstrator: it chooses among a skill's poses, approaches them, recovers and labels."""
