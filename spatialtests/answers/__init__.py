"""The kinds of answer. Each is one `AnswerForm`, which says how it is read, scored, guessed at and shown."""
