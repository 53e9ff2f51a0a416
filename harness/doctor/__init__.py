"""Pure gate verdicts: gates, verified proofs and a time in; gate results out."""
