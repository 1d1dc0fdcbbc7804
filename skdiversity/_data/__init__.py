"""The one reader of a table of answers, and its checks for misread input."""
