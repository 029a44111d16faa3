"""How a question can be worded: users' templates, and the wording that each model family was trained on."""
