"""Tables: tidy CSV for programs, and the papers' layouts in Markdown and LaTeX."""
