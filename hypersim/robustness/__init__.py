"""The shift suite: a policy tried under errors that a real cell has, each alone and then all together."""
