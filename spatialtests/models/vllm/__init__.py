"""`vllm:PATH`: a checkpoint behind a `vllm serve` that the run starts and stops."""
