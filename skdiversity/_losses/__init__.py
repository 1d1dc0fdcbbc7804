"""Each score once, with a value to fit by and an interval to report."""
