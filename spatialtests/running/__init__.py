"""Gets each request answered once: the cache, units of work, and their sharing between processes."""
