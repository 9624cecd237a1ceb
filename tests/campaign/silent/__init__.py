"""The campaign of defects in jobs that end well: typed programs, their mutants, an oracle and the score."""
