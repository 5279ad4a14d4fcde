"""Long studies and timings. Each script says how to run it."""
