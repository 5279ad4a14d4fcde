"""How work is run: compiled kernels, threads, seeds, Ctrl-C, and limits on size and memory."""
