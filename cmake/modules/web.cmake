# The dashboard links only what the core does.
