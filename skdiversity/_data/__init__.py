"""Read users' tables of answers, and detect input that would be misread."""
