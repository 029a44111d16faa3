"""From samples to replies: prompts, probes, depth, judges, the reply cache, and work shared between processes."""
