"""From the findings to text, HTML, lines of code and the plot."""
