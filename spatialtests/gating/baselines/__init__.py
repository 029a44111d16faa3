"""The accepted model's replies: how they are stored, checked against today's data, and scored again."""
