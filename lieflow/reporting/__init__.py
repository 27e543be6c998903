"""Tables, figures, the verdicts on the papers' claims, and the HTML report."""
