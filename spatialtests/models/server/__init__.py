"""`openai:NAME` and `openai-image:NAME`: a model behind an OpenAI-compatible server."""
