"""Each stage's call into the library. They import it only when they run, so that planning stays quick."""
