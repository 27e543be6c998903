"""From the config to jobs, and the steps that run them. Planning imports no numerical library."""
